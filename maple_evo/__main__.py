"""`python -m maple_evo`"""

from maple_evo.commands import main

main()

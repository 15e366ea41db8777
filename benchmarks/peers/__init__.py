"""The peers' contestants. They run in .venv-peers, which has requirements.txt."""

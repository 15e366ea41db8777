"""The junction as an OpenDRIVE map. Roads 0 to 3 are the arms, each running toward the middle."""

import math
from collections.abc import Iterator

from maple_evo.envs.traffic.routes import APPROACH, ARM, ARMS, HALF, LANE, ROUTES, Route

JUNCTION, FIRST_INNER = 100, 10  # ids


def opendrive() -> str:
    return "\n".join(_lines())


def _lines() -> Iterator[str]:
    yield '<?xml version="1.0"?><OpenDRIVE><header revMajor="1" revMinor="4">'
    yield "<geoReference>+lat_0=0 +lon_0=0</geoReference></header>"
    for arm in ARMS:
        links = f'<successor elementType="junction" elementId="{JUNCTION}"/>'
        yield from _road(arm, -1, links, Route(arm, 0), APPROACH - ARM, ARM, "<line/>")
    for n, route in enumerate(ROUTES, FIRST_INNER):
        links = "".join(
            f'<{link} elementType="road" elementId="{arm}" contactPoint="end"/>'
            for link, arm in (("predecessor", route.arm), ("successor", route.exit_arm))
        )
        shape = f'<arc curvature="{route.turn / HALF}"/>' if route.turn else "<line/>"
        length = HALF * (math.pi / 2 if route.turn else 2)
        yield from _road(n, JUNCTION, links, route, APPROACH, length, shape)
    yield f'<junction id="{JUNCTION}" name="junction">'
    for n, route in enumerate(ROUTES, FIRST_INNER):
        yield f'<connection id="{n}" incomingRoad="{route.arm}" connectingRoad="{n}"'
        yield ' contactPoint="start"><laneLink from="-1" to="-1"/></connection>'
    yield "</junction></OpenDRIVE>"


def _road(
    number: int, junction: int, links: str, route: Route, start: float, length: float, shape: str
) -> Iterator[str]:
    """Its reference line is the left edge of the route's lane."""
    x, y, heading = route.pose(start)
    x, y = x - LANE / 2 * math.sin(heading), y + LANE / 2 * math.cos(heading)
    width = f'<width sOffset="0" a="{LANE}" b="0" c="0" d="0"/>'
    inner = junction == JUNCTION
    through = '<link><predecessor id="-1"/><successor id="1"/></link>' if inner else ""
    yield f'<road id="{number}" name="road {number}" length="{length}" junction="{junction}">'
    yield f'<link>{links}</link><planView><geometry s="0" x="{x}" y="{y}" hdg="{heading}"'
    yield f' length="{length}">{shape}</geometry></planView><lanes><laneSection s="0">'
    yield "" if inner else f'<left><lane id="1" type="driving" level="false">{width}</lane></left>'
    yield '<center><lane id="0" type="none" level="false"/></center>'
    yield f'<right><lane id="-1" type="driving" level="false">{through}{width}</lane></right>'
    yield "</laneSection></lanes></road>"

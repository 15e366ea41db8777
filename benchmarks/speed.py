"""Us and each peer on the same work, on one core. `--write` puts the table into docs/results.md."""

import argparse
from collections.abc import Iterator

import work
from contest import Result, contest
from tables import emit

CONTESTS = {  # the unit, and the entrants with ours first
    "TD3": ("anchor updates", {
        "ours": "ours:td3",
        "JAX, vmap over anchors": "peers.td3:lesson",
        "JAX, one anchor": "peers.td3:lesson 1",
    }),
    "IPPO on spread": ("steps", {"ours": "ours:ippo", "JAX on JaxMARL": "peers.ippo:training"}),
    **{
        f"PCMA on `{task}`": ("steps", {
            "ours": f"ours:on_policy pcma {task}",
            "MAPPO, also ours": f"ours:on_policy mappo {task}",
        })
        for task in ("combat:2s3z", "catch", "spread")
    },
    "MOMAPPO": ("steps learned from", {
        "ours on `catch`": "ours:momappo catch",
        "ours on `catch_v0`": "ours:momappo momaland:catch_v0",
        "MOMAland's on `catch_v0`": "peers.momappo:training",
    }),
    f"Defaults on `{work.HOPPER}`": ("steps", {
        "ours": "ours:hopper",
        "MORL-Baselines' GPI-LS": "peers.gpi_ls:training",
    }),
    "Evaluation on `catch`": ("steps", {
        "ours": "ours:evaluation catch",
        "JAX, vmap over teams": "peers.evaluation:population vmap",
        "JAX, team after team": "peers.evaluation:population map",
    }),
    "Evaluation on `assurance`": ("steps", {
        "ours": "ours:evaluation assurance",
        "`torch.baddbmm`": "ours:baddbmm assurance",
    }),
    "Stepping spread alone": ("steps", {
        "ours": "ours:stepping",
        "JaxMARL": "peers.ippo:stepping",
        "VMAS": "peers.vmas_spread:stepping",
    }),
}  # fmt: skip
FLOPS = {  # of the networks' multiply-adds, for one unit of a contest
    "TD3": work.flops_per_td3_update(),
    "IPPO on spread": work.flops_per_ippo_step(),
    **{f"Evaluation on `{task}`": work.flops_per_step(task) for task in work.SIZES},
}
PRODUCTS = {library: f"ours:matrix_product {library}" for library in ("numpy", "torch")}


def rows(title: str, rounds: int) -> Iterator[list[str]]:
    unit, entrants = CONTESTS[title]
    results = contest(entrants | (PRODUCTS if title in FLOPS else {}), rounds)
    if title in FLOPS:
        peak = max(results.pop(library).rate for library in PRODUCTS)
        results[f"matrix product, {peak / 1e9:.0f} GFLOP/s"] = Result(peak / FLOPS[title], 0)
    ours = [result.rate for name, result in results.items() if name.startswith("ours")]
    for place, (name, (rate, warm_up)) in enumerate(results.items()):
        style = "{:.0%}" if name.startswith("matrix") else "{:,.2f}x"
        ratios = (
            ""
            if name.startswith("ours")
            else " and ".join(style.format(our_rate / rate) for our_rate in ours)
        )
        head = "" if place else f"{title}, {unit}"
        shown = f"{rate:,.0f}" if rate >= 100 else f"{rate:.1f}"
        yield [head, name, shown, ratios, f"{warm_up:.0f} s" if warm_up else ""]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    table = [row for title in CONTESTS for row in rows(title, options.rounds)]
    emit("speed", ["Work", "Who", "A second", "Ours over it", "Warm-up"], table, options.write)

"""SymbioSim's Table 2: the interactive model against its baselines, with an object.

    axis data gestures --object --count 240 --out carrying        # scripted
    python experiments/symbiosim_table2.py carrying OUT --set steps=300           # small, on one core
    axis data retarget OMOMO_FOLDER --out inter_roi [--robot kuavo --mjcf FILE]
    python experiments/symbiosim_table2.py inter_roi OUT --full   # the paper's data, on a GPU; never run

MRT and diffusion train without L_interactive and L_obj. The same line resumes.
docs/results/symbiosim.md has the result and its time.
"""

from symbiosim_study import BASELINES, main

PLAIN = {"losses.interactive": 0, "losses.object": 0}
ROWS = {name: BASELINES[name] for name in ("SymbioSim", "no partner")}
ROWS |= {name: BASELINES[name] | PLAIN for name in ("MRT", "diffusion")}

if __name__ == "__main__":
    main(__doc__, lambda partner: ROWS)

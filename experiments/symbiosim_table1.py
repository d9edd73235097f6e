"""SymbioSim's Table 1: the interactive model against its baselines, with a person.

    axis data retarget SBU_FOLDER --out sbu
    python experiments/symbiosim_table1.py sbu OUT                # small: five folds, on one core
    axis data retarget INTER_X_FOLDER --out inter_hri [--robot kuavo --mjcf FILE]
    python experiments/symbiosim_table1.py inter_hri OUT --full   # the paper's data, on a GPU; never run

The same line resumes. docs/results/symbiosim.md has the result and its time, on SBU and on CMU's salsa.
"""

from symbiosim_study import BASELINES, main

if __name__ == "__main__":
    main(__doc__, lambda partner: BASELINES)

"""SymbioSim's Table 3: what each loss adds. Give it the data, folder and flags of Table 1 or 2, whose runs it reuses.

    python experiments/symbiosim_table3.py DATA OUT [--full]

The last row has every loss. docs/results/symbiosim.md has the result.
"""

from symbiosim_study import main


def rows(partner):
    losses = ["velocity"] if partner == "person" else ["velocity", "interactive", "object"]
    names = ["L_pos", "L_pos L_vel", "L_pos L_vel L_interactive"][: len(losses)]
    return {name: {f"losses.{loss}": 0 for loss in losses[index:]} for index, name in enumerate(names)} | {
        "SymbioSim": {}
    }


if __name__ == "__main__":
    main(__doc__, rows)

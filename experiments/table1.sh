#!/bin/sh
# AXIS's Table 1: what cleaning does to acceleration, jerk and replay success.
#
#     experiments/table1.sh OUT [ATTEMPTS]
#
# With no ATTEMPTS folder it makes synthetic operator-like recordings. docs/results/axis.md has the result and its time.
set -eu
out=$1
attempts=${2:-$out/raw}
[ $# -gt 1 ] || axis data generate pick-up-block put-apple-in-basket stack-die-on-block sort-toys-into-bin \
    push-book-onto-mat pour-marbles-from-cup-into-bowl insert-peg-into-socket align-pen-with-ruler \
    use-brush-to-push-die-onto-target put-mug-in-top-drawer --operator-like --attempts 12 --seed 2 --out "$attempts"
axis data clean "$attempts" --replay all --out "$out/clean"

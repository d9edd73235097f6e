#!/bin/sh
# Trains the five skills, exports each as a bundle, and tries it in the test kitchens. This made the shipped ones.
#
#     experiments/ember_skills.sh OUT     # OUT/bundles is what goes in axis_jax/kitchen/shipped
#
# The same line resumes. docs/results/m-ember.md has the result and its time.
set -eu
out=$1
# The other presets have these settings already. Without them, wipe trains for longer and gets a better detector.
shipped="--config.network.tints=false --config.collection.survey_every=2 --config.collection.surveys=1"
for skill in grasp place open close wipe; do
    axis train "skill_$skill" --out "$out/runs/$skill" $shipped
    [ -d "$out/bundles/$skill" ] || axis export "$out/runs/$skill" --out "$out/bundles/$skill"
    axis eval "$out/bundles/$skill" --suite test --out "$out/reports/$skill"
done

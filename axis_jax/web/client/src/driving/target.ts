/** The 6-DoF target that the person steers. */

import { Vector3 } from "three/src/math/Vector3.js";
import { between, fromVector, type Pose, toNumbers } from "../kinematics";
import type { Intent } from "./messages";

const [SPEED, TURNING, SLOW] = [0.25, 1.2, 0.25];
/** How far the target may get from the hand, in metres and radians. It bounds how hard the hand presses. */
const [LEASH, TWIST] = [0.045, 0.3];
const LOWEST = 0.011;

export class Target {
  private effort = 0;

  constructor(readonly pose: Pose) {}

  /** A tap nudges, and a held key gathers speed. */
  advance(intent: Intent, hand: Pose, seconds: number): void {
    const { position, turn } = this.pose;
    const [move, spin] = [intent.move, intent.turn].map((axes) => new Vector3().fromArray(axes).clampLength(0, 1));
    this.effort = move.length() || spin.length() ? Math.min(Math.max(this.effort + 1.4 * seconds, 0.3), 1) : 0;
    const pace = seconds * (intent.slow ? SLOW : this.effort);
    position.addScaledVector(move, SPEED * pace);
    turn.premultiply(fromVector(spin.multiplyScalar(TURNING * pace))).normalize();
    if (intent.toward) {
      const way = new Vector3().fromArray(intent.toward).sub(position);
      position.add(way.clampLength(0, SPEED * seconds));
    }
    if (intent.level) {
      const pointing = new Vector3(0, 0, 1).applyQuaternion(turn);
      const level = turn
        .clone()
        .setFromUnitVectors(pointing, new Vector3(0, 0, -1))
        .multiply(turn);
      turn.rotateTowards(level, TURNING * seconds);
    }
    position.sub(hand.position).clampLength(0, LEASH).add(hand.position);
    position.z = Math.max(position.z, LOWEST);
    turn.copy(fromVector(between(hand.turn, turn).clampLength(0, TWIST)).multiply(hand.turn)).normalize();
  }

  get numbers(): number[] {
    return toNumbers(this.pose);
  }
}

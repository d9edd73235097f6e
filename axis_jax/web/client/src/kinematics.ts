/** The arm's IK: a second copy of `sim/kinematics.py` and the environment's use of it. It is an entry so that a test
 * can hold it against JAX's. */

import { clamp } from "three/src/math/MathUtils.js";
import { Matrix3 } from "three/src/math/Matrix3.js";
import { Matrix4 } from "three/src/math/Matrix4.js";
import { Quaternion } from "three/src/math/Quaternion.js";
import { Vector3 } from "three/src/math/Vector3.js";
import type { Frame, Robot } from "./shared/records";

const [DAMPING, RADIUS, REACH, STEPS] = [2e-3, 0.4, 0.3, 2];
const Z = new Vector3(0, 0, 1);
const DOWN = new Quaternion(1, 0, 0, 0);

export interface Pose {
  position: Vector3;
  turn: Quaternion;
}

export function fromVector(vector: Vector3): Quaternion {
  return new Quaternion().setFromAxisAngle(vector.clone().normalize(), vector.length());
}

export function toVector({ x, y, z, w }: Quaternion): Vector3 {
  const axis = new Vector3(x, y, z);
  const sine = Math.max(axis.length(), 1e-12);
  return axis.multiplyScalar(((w < 0 ? -2 : 2) * Math.atan2(sine, Math.abs(w))) / sine);
}

/** The rotation vector that takes `from` to `to`, in the world's frame. */
export const between = (from: Quaternion, to: Quaternion) => toVector(to.clone().multiply(from.clone().invert()));

/** The position, and the rotation vector from pointing down. */
export const toNumbers = ({ position, turn }: Pose) => [...position, ...between(DOWN, turn)];

export function fromNumbers(numbers: number[]): Pose {
  const turn = fromVector(new Vector3().fromArray(numbers, 3)).multiply(DOWN);
  return { position: new Vector3().fromArray(numbers), turn };
}

function poseOf({ position, rotation }: Frame): Pose {
  const matrix = new Matrix4().setFromMatrix3(new Matrix3().fromArray(rotation).transpose());
  return { position: new Vector3().fromArray(position), turn: new Quaternion().setFromRotationMatrix(matrix) };
}

const dot = (first: number[], second: number[]) => first.reduce((sum, value, n) => sum + value * second[n], 0);

/** Gauss-Jordan, on a positive definite matrix with the right-hand side as its last column. */
function solve(rows: number[][]): number[] {
  for (let step = 0; step < rows.length; step++) {
    const pivot = rows[step].map((value) => value / rows[step][step]);
    rows = rows.map((row, n) => (n === step ? pivot : row.map((value, column) => value - row[step] * pivot[column])));
  }
  return rows.map((row) => row[rows.length]);
}

export class Arm {
  private readonly links: Pose[];

  constructor(private readonly robot: Robot) {
    this.links = [...robot.links, robot.tip].map(poseOf);
  }

  /** Each link in the world, and then the tip. */
  private poses(angles: number[]): Pose[] {
    let parent = { position: new Vector3(), turn: new Quaternion() };
    return this.links.map((link, joint) => {
      const own = new Quaternion().setFromAxisAngle(Z, joint < this.robot.links.length ? angles[joint] : 0);
      const position = link.position.clone().applyQuaternion(parent.turn).add(parent.position);
      parent = { position, turn: parent.turn.clone().multiply(link.turn).multiply(own) };
      return parent;
    });
  }

  grip(angles: number[]): Pose {
    return this.poses(angles)[this.robot.links.length];
  }

  /** One damped least-squares step. A joint that is near a limit, and heading for it, is made stiff. */
  private toward(angles: number[], target: Pose): number[] {
    const { limits, rest, pull } = this.robot;
    const poses = this.poses(angles);
    const tip = poses[angles.length];
    const turn = between(tip.turn, target.turn).multiplyScalar(RADIUS);
    const error = [...target.position.clone().sub(tip.position), ...turn];
    const jacobian = angles.map((_, joint) => {
      const axis = Z.clone().applyQuaternion(poses[joint].turn);
      return [...axis.clone().cross(tip.position.clone().sub(poses[joint].position)), ...axis.multiplyScalar(RADIUS)];
    });
    const weighted = jacobian.map((row, joint) => {
      const room = dot(row, error) > 0 ? limits[joint][1] - angles[joint] : angles[joint] - limits[joint][0];
      return row.map((value) => value * clamp(room / 0.2, 0.02, 1));
    });
    const lean = angles.map((angle, joint) => pull[joint] * (rest[joint] - angle));
    const [plain, stiff] = [jacobian, weighted].map((rows) => error.map((_, axis) => rows.map((row) => row[axis])));
    const force = solve(
      stiff.map((row, axis) => [
        ...plain.map((other, n) => dot(row, other) + (n === axis ? DAMPING : 0)),
        error[axis] - dot(plain[axis], lean),
      ]),
    );
    const step = weighted.map((row, joint) => lean[joint] + dot(row, force));
    const excess = Math.max(1, ...step.map((value) => Math.abs(value) / REACH));
    return angles.map((angle, joint) => clamp(angle + step[joint] / excess, limits[joint][0], limits[joint][1]));
  }

  /** The joint targets and closure that follow `previous` ones, for an action of a hand pose and a closure. */
  targets(previous: number[], action: number[], rate: number): number[] {
    const before = previous.slice(0, -1);
    let angles = before;
    for (let step = 0; step < STEPS; step++) angles = this.toward(angles, fromNumbers(action));
    const moves = angles.map((angle, joint) => angle - before[joint]);
    const excess = Math.max(1, ...moves.map((move, joint) => (Math.abs(move) * rate) / this.robot.speeds[joint]));
    return [...moves.map((move, joint) => before[joint] + move / excess), clamp(action[6], 0, 1)];
  }

  /** AXIS's equation 1: the fingers go `alpha` of the way from rest to a template. The hand takes it as a closure. */
  closure(grasp: string, alpha: number): number {
    const { travel: rest, overshoot, grasps } = this.robot;
    const fingers = grasps[grasp].map((template) => rest + alpha * (template - rest));
    return (rest - (fingers[0] + fingers[1]) / 2) / (rest + overshoot);
  }
}

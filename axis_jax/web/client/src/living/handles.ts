/** Dragging the person's hands and body. Each handle is a button over the canvas, so it also takes the arrow keys. */

import * as THREE from "three";
import type { Stage } from "../drawing/stage";
import { find } from "../shared/dom";

const [ARM, HIPS, NEAREST, FARTHEST] = [0.53, 0.9, 0.55, 2.5];
const UP = new THREE.Vector3(0, 0, 1);
const KEYS: Record<string, number[]> = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SIDES = { left: 1, right: -1 };
type Name = keyof typeof SIDES | "body";

export class Handles {
  private readonly place = new THREE.Vector3(0.95, -0.05, 0);
  /** From each shoulder, forward and up. */
  private readonly hands = { left: new THREE.Vector2(), right: new THREE.Vector2() };

  constructor(
    private readonly stage: Stage,
    touched: () => void,
  ) {
    this.lower();
    for (const name of ["left", "right", "body"] as const) {
      const button = find(name);
      button.onpointerdown = ({ pointerId }) => {
        button.setPointerCapture(pointerId);
        touched();
      };
      button.onpointermove = (event) => {
        if (button.hasPointerCapture(event.pointerId)) this.move(name, event.clientX, event.clientY);
      };
      button.onkeydown = (event) => {
        if (!(event.key in KEYS)) return;
        const [[across, down], { x, y, width, height }] = [KEYS[event.key], button.getBoundingClientRect()];
        event.preventDefault();
        this.move(name, x + width / 2 + 10 * across, y + height / 2 + 10 * down);
        touched();
      };
    }
  }

  lower(): void {
    for (const hand of Object.values(this.hands)) hand.set(0.05, -0.52);
  }

  /** A hand moves in an upright plane through its shoulder, which slants toward the middle as a greeting does. */
  private arm(side: number): [shoulder: THREE.Vector3, forward: THREE.Vector3] {
    const yaw = Math.atan2(-this.place.y, -this.place.x);
    const shoulder = new THREE.Vector3(0, 0.23 * side, 1.4).applyAxisAngle(UP, yaw).add(this.place);
    return [shoulder, new THREE.Vector3(1, 0, 0).applyAxisAngle(UP, yaw - 0.35 * side)];
  }

  private point(name: Name): THREE.Vector3 {
    if (name === "body") return this.place.clone().setZ(HIPS + 0.25);
    const [[shoulder, forward], { x, y }] = [this.arm(SIDES[name]), this.hands[name]];
    return shoulder.addScaledVector(forward, x).addScaledVector(UP, y);
  }

  private move(name: Name, x: number, y: number): void {
    if (name === "body") {
      const hit = this.stage.meet(x, y, UP, this.point(name));
      if (hit) this.place.copy(hit.setZ(0).clampLength(NEAREST, FARTHEST));
      return;
    }
    const [shoulder, forward] = this.arm(SIDES[name]);
    const hit = this.stage.meet(x, y, forward.clone().cross(UP), shoulder)?.sub(shoulder);
    if (hit) this.hands[name].set(Math.max(hit.dot(forward), -0.1), hit.z).clampLength(0.15, ARM);
  }

  /** Puts each button over its joint. */
  follow(): void {
    for (const name of ["left", "right", "body"] as const) {
      const { x, y } = this.point(name).project(this.stage.camera);
      Object.assign(find(name).style, { left: `${(50 + 50 * x).toFixed(1)}%`, top: `${(50 - 50 * y).toFixed(1)}%` });
    }
  }

  frame(): object {
    const [left, right] = [this.point("left").toArray(), this.point("right").toArray()];
    return { type: "drag", place: [this.place.x, this.place.y], left, right };
  }
}

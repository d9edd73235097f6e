/** One attempt's physics, stepped as the backend steps it: the state is float32 between control steps. */

import type { MainModule, MjData, MjModel } from "@mujoco/mujoco";
import { Arm, toNumbers } from "../kinematics";
import type { Description, Start } from "../shared/records";
import type { Intent } from "./messages";
import { SERIES } from "./recording";
import { Target } from "./target";

const [JOINTS, FIRST_OBJECT] = [7, 11];

/** A view of MuJoCo's memory goes empty when the heap grows, so none is kept. */
function assign(struct: MjModel | MjData, fields: Record<string, ArrayLike<number>>): void {
  for (const [name, values] of Object.entries(fields)) (Reflect.get(struct, name) as Float64Array).set(values);
}

export class World {
  readonly target: Target;
  private readonly arm: Arm;
  private readonly qpos: Float32Array;
  private readonly qvel = new Float32Array(SERIES.qvel);
  private targets: number[];

  constructor(
    private readonly mujoco: MainModule,
    private readonly model: MjModel,
    private readonly data: MjData,
    private readonly scene: Description,
    private readonly start: Start,
  ) {
    mujoco.mj_resetData(model, data);
    assign(model, start.model);
    assign(data, start.data);
    this.arm = new Arm(scene.robot);
    this.qpos = Float32Array.from(start.qpos);
    this.targets = this.joints;
    this.target = new Target(this.arm.grip(this.targets));
  }

  private get joints(): number[] {
    const closure = 1 - (this.qpos[JOINTS] + this.qpos[JOINTS + 1]) / 2 / this.scene.robot.travel;
    return [...this.qpos.subarray(0, JOINTS), closure];
  }

  /** Absent and painted objects take no part in the physics. Each has `width` numbers. */
  private isPinned(index: number, width: number): boolean {
    return index >= FIRST_OBJECT && this.start.world.pinned[Math.floor((index - FIRST_OBJECT) / width)] > 0;
  }

  /** One control step. Returns its sample, laid out as `SERIES`. */
  step(intent: Intent): Float32Array {
    const { model, data, scene, joints } = this;
    const hand = this.arm.grip(joints);
    this.target.advance(intent, hand, 1 / scene.rate);
    const action = [...this.target.numbers, this.arm.closure(intent.grasp, intent.alpha)].map(Math.fround);
    this.targets = this.arm.targets(this.targets, action, scene.rate).map(Math.fround);
    const state = [...this.qpos, ...this.qvel, ...joints, ...toNumbers(hand), joints[JOINTS]];

    const parked = this.qpos.map((value, n) => (this.isPinned(n, 7) ? scene.parked[n - FIRST_OBJECT] : value));
    assign(data, {
      qpos: parked.subarray(0, model.nq),
      qvel: this.qvel.subarray(0, model.nv),
      qacc_warmstart: Float32Array.from(data.qacc_warmstart),
      ctrl: this.targets,
    });
    const before = data.time;
    for (let step = 0; step < scene.substeps; step++) this.mujoco.mj_step(model, data);
    // MuJoCo starts afresh, clock and all, when a state blows up.
    if (data.time < before + 0.999 / scene.rate) throw new Error("The physics blew up. Press Retry.");
    this.qpos.set((data.qpos as Float64Array).map((value, n) => (this.isPinned(n, 7) ? this.qpos[n] : value)));
    this.qvel.set((data.qvel as Float64Array).map((value, n) => (this.isPinned(n, 6) ? 0 : value)));
    return Float32Array.from([...state, ...action, ...this.targets]);
  }

  poses(): Float32Array {
    assign(this.data, { qpos: this.qpos.subarray(0, this.model.nq) });
    this.mujoco.mj_kinematics(this.model, this.data);
    const [poses, { xpos, xquat }] = [new Float32Array(7 * this.model.nbody), this.data];
    for (let body = 0; body < this.model.nbody; body++) {
      poses.set(xpos.subarray(3 * body, 3 * body + 3), 7 * body);
      poses.set(xquat.subarray(4 * body, 4 * body + 4), 7 * body + 3);
    }
    return poses;
  }
}

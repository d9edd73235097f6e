/** Augmented reality: the robot stands on the real floor, and the wearer's head and hands are the person. */

import * as THREE from "three";
import type { Scene } from "./scene";

const [AWAY, HOLD, PERIOD] = [1, 1500, 100];

export const hasAr = async () => (await navigator.xr?.isSessionSupported("immersive-ar").catch(() => false)) ?? false;

export class Headset {
  session?: XRSession;
  /** From WebXR's floor, where y is up and -z ahead, to the world, where the robot is at the origin and faces +x. */
  private readonly rig = new THREE.Group();
  private isPlaced = false;
  private due = 0;

  constructor(private readonly scene: Scene) {
    scene.stage.renderer.xr.enabled = true;
    scene.stage.scene.add(this.rig);
  }

  /** Resolves once the view has begun. Holding a pinch or the trigger leaves it. */
  async enter(left: () => void): Promise<void> {
    const { stage, surroundings } = this.scene;
    const features = { requiredFeatures: ["local-floor"], optionalFeatures: ["hand-tracking"] };
    const session = await (navigator.xr as XRSystem).requestSession("immersive-ar", features);
    const [{ background, fog }, before] = [stage.scene, stage.camera.clone()];
    let holding = 0;
    session.addEventListener("selectstart", () => {
      clearTimeout(holding);
      holding = setTimeout(() => this.session?.end(), HOLD);
    });
    session.addEventListener("selectend", () => clearTimeout(holding));
    session.addEventListener("end", () => {
      Object.assign(stage.scene, { background, fog });
      stage.camera.removeFromParent().copy(before);
      this.session = undefined;
      surroundings.visible = stage.orbit.enabled = stage.stale = true;
      left();
    });
    Object.assign(stage.scene, { background: null, fog: null });
    surroundings.visible = stage.orbit.enabled = this.isPlaced = false;
    this.rig.add(stage.camera);
    this.session = session;
    await stage.renderer.xr.setSession(session);
  }

  /** The robot appears ahead of wherever the wearer first stands and looks. */
  private place({ position, orientation }: XRRigidTransform): void {
    const turn = new THREE.Quaternion(orientation.x, orientation.y, orientation.z, orientation.w);
    const { y: yaw } = new THREE.Euler().setFromQuaternion(turn, "YXZ");
    const wearer = new THREE.Matrix4().makeRotationY(yaw).setPosition(position.x, 0, position.z);
    const toWorld = new THREE.Matrix4().set(0, 0, 1, AWAY, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1);
    toWorld.multiply(wearer.invert()).decompose(this.rig.position, this.rig.quaternion, this.rig.scale);
    this.rig.updateMatrixWorld(true);
    this.isPlaced = true;
  }

  /** Call it in each animation frame. Ten times a second it gives a message, unless the head is not tracked. */
  frame(): object | undefined {
    const { xr } = this.scene.stage.renderer;
    const [frame, space, now] = [xr.getFrame(), xr.getReferenceSpace(), performance.now()];
    if (!this.session || !frame || !space || now < this.due) return;
    const head = frame.getViewerPose(space)?.transform;
    if (!head) return;
    if (!this.isPlaced) this.place(head);
    this.due = Math.max(this.due, now - PERIOD / 2) + PERIOD;
    const inWorld = ({ position: { x, y, z } }: XRRigidTransform) =>
      this.rig.localToWorld(new THREE.Vector3(x, y, z)).toArray();
    const gaze = new THREE.Vector3(0, 0, -1).transformDirection(new THREE.Matrix4().fromArray(head.matrix));
    const hands: Record<string, number[]> = {};
    for (const { handedness, hand, gripSpace } of this.session.inputSources) {
      const wrist = hand?.get("wrist");
      const pose = wrist ? frame.getJointPose?.(wrist, space) : gripSpace && frame.getPose(gripSpace, space);
      if (pose && handedness !== "none") hands[handedness] = inWorld(pose.transform);
    }
    return {
      type: "headset",
      head: inWorld(head),
      gaze: gaze.applyQuaternion(this.rig.quaternion).toArray(),
      ...hands,
    };
  }
}

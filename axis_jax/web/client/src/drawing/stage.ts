/** A lit scene with z up, an orbit camera, and room for an inset from a second camera. */

import * as THREE from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";
import type { Description } from "../shared/records";
import type { Figure } from "./figure";

type Point = [number, number, number];
const BACKGROUND = 0xe4e9f0;
const DEGREES = 42;
const SLOW_FRAME = 50;

export interface View {
  from: Point;
  at: Point;
  /** Metres around `at` within which shadows fall. */
  radius: number;
}

const TABLE_VIEW: View = { from: [1.36, 0, 0.86], at: [0.44, 0, 0.17], radius: 0.9 };

export class Stage {
  readonly scene = new THREE.Scene();
  readonly camera = new THREE.PerspectiveCamera(DEGREES, 1, 0.05, 40);
  readonly renderer: THREE.WebGLRenderer;
  readonly orbit: OrbitControls;
  /** Drawn in the place that the element takes over the canvas. */
  inset?: { camera: THREE.PerspectiveCamera; element: HTMLElement };
  /** Set it when something has moved. A still scene costs nothing. */
  stale = true;
  /** How many the browser has offered, whether or not they needed drawing. */
  frames = 0;

  constructor(
    readonly canvas: HTMLCanvasElement,
    view: View = TABLE_VIEW,
  ) {
    // Without a graphics card, smooth edges and shadows would cost most of the frame rate.
    const fast = canvas.getContext("webgl2", { antialias: true, failIfMajorPerformanceCaveat: true });
    const context = fast ?? canvas.getContext("webgl2", { antialias: false });
    if (!context) throw new Error("This browser has WebGL 2 turned off, so it cannot draw the robot.");
    const maker = context.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? context.RENDERER;
    const isFast = fast !== null && !/swiftshader|llvmpipe/i.test(context.getParameter(maker));
    this.renderer = new THREE.WebGLRenderer({ canvas, context });
    this.renderer.setPixelRatio(isFast ? Math.min(devicePixelRatio, 2) : 1);
    Object.assign(this.renderer.shadowMap, { enabled: isFast, autoUpdate: false });
    this.scene.background = new THREE.Color(BACKGROUND);
    this.scene.fog = new THREE.Fog(BACKGROUND, 2.2 * view.radius, 5 * view.radius);

    // The sun is nearly overhead, so that a shadow tells what the hand is above.
    const [sky, sun] = [new THREE.HemisphereLight(0xffffff, 0x55524e, 2.3), new THREE.DirectionalLight(0xffffff, 1.1)];
    sky.position.set(1, -0.45, 0.7);
    sun.target.position.set(...view.at);
    sun.position.set(0.3, 0.2, 2).multiplyScalar(view.radius).add(sun.target.position);
    const { radius } = view;
    Object.assign(sun.shadow.camera, { left: -radius, right: radius, top: radius, bottom: -radius, near: 0 });
    sun.shadow.camera.far = 2.5 * radius;
    sun.shadow.mapSize.setScalar(1024);
    sun.shadow.normalBias = 0.004 * radius;
    sun.castShadow = true;
    this.scene.add(sky, sun, sun.target);

    this.camera.up.set(0, 0, 1);
    this.camera.position.set(...view.from);
    this.camera.layers.enable(1);
    this.orbit = new OrbitControls(this.camera, canvas);
    Object.assign(this.orbit, { minDistance: 0.3 * radius, maxDistance: 3 * radius, maxPolarAngle: 0.52 * Math.PI });
    this.orbit.target.set(...view.at);
    this.orbit.update();
    this.orbit.saveState();
    this.orbit.addEventListener("change", () => {
      this.stale = true;
    });
  }

  resize(width: number, height: number): void {
    this.renderer.setSize(width, height, false);
    this.camera.aspect = width / height;
    this.camera.zoom = Math.min(this.camera.aspect / 1.05, 1); // a tall screen still sees the whole width
    this.camera.updateProjectionMatrix();
    this.stale = true;
  }

  /** Where the line of sight through a point of the window meets the plane that has this normal and place. */
  meet(x: number, y: number, normal: THREE.Vector3, through: THREE.Vector3): THREE.Vector3 | null {
    const [area, caster] = [this.canvas.getBoundingClientRect(), new THREE.Raycaster()];
    const spot = new THREE.Vector2((2 * (x - area.x)) / area.width - 1, 1 - (2 * (y - area.y)) / area.height);
    caster.setFromCamera(spot, this.camera);
    const plane = new THREE.Plane().setFromNormalAndCoplanarPoint(normal, through);
    return caster.ray.intersectPlane(plane, new THREE.Vector3());
  }

  draw(): void {
    const { renderer } = this;
    renderer.shadowMap.needsUpdate = true;
    renderer.render(this.scene, this.camera);
    if (this.inset) {
      const [outer, inner] = [this.canvas.getBoundingClientRect(), this.inset.element.getBoundingClientRect()];
      const place = new THREE.Vector4(inner.left - outer.left, outer.bottom - inner.bottom, inner.width, inner.height);
      const whole = renderer.getViewport(new THREE.Vector4());
      renderer.setViewport(place);
      renderer.setScissor(place);
      renderer.setScissorTest(true);
      renderer.render(this.scene, this.inset.camera);
      renderer.setScissorTest(false);
      renderer.setViewport(whole);
    }
    this.stale = false;
  }

  /** Follows the canvas's size, and calls `update` with the milliseconds since the last frame before each one. */
  run(update: (elapsed: number) => void): void {
    new ResizeObserver(([{ contentRect: size }]) => size.height && this.resize(size.width, size.height)).observe(
      this.canvas,
    );
    let [last, slow] = [performance.now(), 0];
    this.renderer.setAnimationLoop(() => {
      const elapsed = performance.now() - last;
      last += elapsed;
      this.frames++;
      update(elapsed);
      if (!this.stale && !this.renderer.xr.isPresenting) return;
      // A weak device trades sharpness for keeping up with the keys.
      slow = elapsed > SLOW_FRAME ? slow + 1 : Math.max(slow - 1, 0);
      if (slow > 8 && this.renderer.getPixelRatio() > 0.5) {
        this.renderer.setPixelRatio(Math.max(this.renderer.getPixelRatio() * 0.75, 0.5));
        slow = 0;
      }
      this.draw();
    });
  }
}

/** The policy's wrist camera, fixed to its body. It is turned upside down, so that its left is the main view's. */
export function wristCamera(figure: Figure, wrist: Description["wrist"]): THREE.PerspectiveCamera {
  const camera = new THREE.PerspectiveCamera(wrist.degrees, 1, 0.02, 10);
  const rotation = new THREE.Matrix4().setFromMatrix3(new THREE.Matrix3().fromArray(wrist.rotation).transpose());
  camera.position.fromArray(wrist.position);
  camera.setRotationFromMatrix(rotation);
  figure.bodies.get(wrist.body)?.add(camera.rotateY(Math.PI));
  return camera;
}

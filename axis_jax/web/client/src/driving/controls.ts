/** Keyboard, mouse, on-screen sticks and gamepad, summed into one intent. Directions follow the camera. */

import * as THREE from "three";
import type { Stage } from "../drawing/stage";
import { find, make, sentence } from "../shared/dom";
import type { Intent } from "./messages";

const AXES = ["right", "away", "up", "roll", "tilt", "turn"] as const;
type Axis = (typeof AXES)[number];
type Push = Partial<Record<Axis, number>>;

/** By place on the keyboard, whatever its layout. */
const KEYS: Record<string, Push> = {
  KeyW: { away: 1 },
  KeyS: { away: -1 },
  KeyA: { right: -1 },
  KeyD: { right: 1 },
  ArrowUp: { away: 1 },
  ArrowDown: { away: -1 },
  ArrowLeft: { right: -1 },
  ArrowRight: { right: 1 },
  KeyE: { up: 1 },
  KeyQ: { up: -1 },
  KeyJ: { turn: -1 },
  KeyL: { turn: 1 },
  KeyI: { tilt: 1 },
  KeyK: { tilt: -1 },
  KeyU: { roll: -1 },
  KeyO: { roll: 1 },
};
/** The page's buttons that keys, and the standard gamepad's buttons, press. */
const KEY_BUTTONS: Record<string, string> = { Space: "grip", Backspace: "retry", Enter: "reset", KeyC: "view" };
const PAD_BUTTONS: Record<number, string> = { 0: "grip", 8: "retry", 9: "reset" };
const [DEAD_ZONE, GRAB_PIXELS] = [0.15, 44];

export class Controls {
  /** Where the target is now, for the mouse to take hold of. */
  readonly target = new THREE.Vector3();
  private readonly keys = new Set<string>();
  private readonly sticks = new Map<HTMLElement, Push>();
  private readonly alpha = find<HTMLInputElement>("alpha");
  private readonly grasp = find<HTMLSelectElement>("grasp");
  private pad = { push: {} as Push, pressed: [] as boolean[], trigger: 0 };
  private dragged: THREE.Vector3 | null = null;
  private last = { text: "", active: ["grip 0"] };

  constructor(
    private readonly stage: Stage,
    grasps: string[],
    private readonly onIntent: (intent: Intent, fresh: boolean) => void,
  ) {
    this.grasp.append(...grasps.map((name) => make("option", { value: name }, `${sentence(name)} grasp`)));
    this.alpha.oninput = this.grasp.oninput = () => this.send();
    find("grip").onclick = () => this.close(this.alpha.valueAsNumber < 0.5 ? 1 : 0);
    find("view").onclick = () => stage.orbit.reset();
    // A control that was clicked would otherwise keep Space, Enter and the arrows for itself.
    for (const name of ["pointerup", "change"]) {
      addEventListener(name, ({ target }) => {
        const isDone = name === "change" || (target instanceof Element && target.closest("button, #alpha"));
        if (isDone) setTimeout(() => (document.activeElement as HTMLElement | null)?.blur());
      });
    }
    addEventListener("keydown", (event) => this.key(event));
    addEventListener("keyup", (event) => this.keys.delete(event.code) && this.send());
    addEventListener("blur", () => {
      this.keys.clear();
      this.send();
    });
    for (const stick of document.querySelectorAll<HTMLElement>(".stick")) this.watchStick(stick);
    this.watchMouse();
  }

  private close(alpha: number): void {
    this.alpha.valueAsNumber = alpha;
    this.send();
  }

  /** For a new attempt, which waits for a new press. */
  reset(): void {
    this.keys.clear();
    this.dragged = null;
    this.alpha.valueAsNumber = 0;
    this.send(false);
  }

  private key(event: KeyboardEvent): void {
    const { code, target } = event;
    const owner = code === "Space" || code === "Enter" ? "input, select, button, a, summary" : "input, select";
    if (event.ctrlKey || event.metaKey || event.altKey || (target instanceof Element && target.closest(owner))) return;
    if (!(code in KEYS || code in KEY_BUTTONS || code === "KeyV" || code.startsWith("Shift"))) return;
    event.preventDefault();
    if (event.repeat) return;
    if (code in KEY_BUTTONS) find(KEY_BUTTONS[code]).click();
    this.keys.add(code);
    this.send();
  }

  private watchStick(stick: HTMLElement): void {
    const [across, along] = (stick.dataset.axes ?? "").split(" ");
    const set = (x: number, y: number) => {
      // Squared for fine control near the middle, with a dead band so that a push along one axis stays on it.
      const [right, up] = [x, -y].map((value) => (Math.abs(value) < DEAD_ZONE ? 0 : value * Math.abs(value)));
      this.sticks.set(stick, { [across]: right, [along]: up });
      (stick.firstElementChild as HTMLElement).style.translate = `${70 * x}% ${70 * y}%`;
      this.send();
    };
    stick.onpointerdown = stick.onpointermove = (event) => {
      if (event.type === "pointerdown") stick.setPointerCapture(event.pointerId);
      if (!stick.hasPointerCapture(event.pointerId)) return;
      const { left, top, width } = stick.getBoundingClientRect();
      const offset = new THREE.Vector2(event.clientX - left, event.clientY - top).divideScalar(width / 2).subScalar(1);
      set(...offset.clampLength(0, 1).toArray());
    };
    stick.onlostpointercapture = () => set(0, 0);
  }

  /** Dragging the hand moves it over the table, or up and down with Shift or the wheel. Elsewhere, the view orbits. */
  private watchMouse(): void {
    const { canvas, camera, orbit } = this.stage;
    const isOnHand = (event: PointerEvent) => {
      const { x, y } = this.target.clone().project(camera);
      const [left, top] = [((1 + x) * canvas.clientWidth) / 2, ((1 - y) * canvas.clientHeight) / 2];
      return Math.hypot(event.offsetX - left, event.offsetY - top) < GRAB_PIXELS;
    };
    let before: PointerEvent;
    const grab = (event: PointerEvent) => {
      if (event.button || !isOnHand(event)) return;
      [this.dragged, orbit.enabled, before] = [this.target.clone(), false, event];
      canvas.setPointerCapture(event.pointerId);
      this.send();
    };
    canvas.addEventListener("pointerdown", grab, { capture: true });
    canvas.addEventListener("pointermove", (event) => {
      canvas.classList.toggle("grabbing", Boolean(this.dragged) || isOnHand(event));
      if (!this.dragged) return;
      const normal = event.shiftKey
        ? camera.getWorldDirection(new THREE.Vector3()).setZ(0)
        : new THREE.Vector3(0, 0, 1);
      const { dragged } = this;
      const [from, to] = [before, event].map(({ x, y }) => this.stage.meet(x, y, normal.normalize(), dragged));
      if (from && to) dragged.add(to.sub(from).clampLength(0, 0.3));
      before = event;
      this.send();
    });
    canvas.addEventListener("wheel", (event) => {
      if (!this.dragged) return;
      event.preventDefault();
      this.dragged.z = Math.max(this.dragged.z - 0.01 * Math.sign(event.deltaY), 0);
      this.send();
    });
    canvas.addEventListener("lostpointercapture", () => {
      [this.dragged, orbit.enabled] = [null, true];
      this.send();
    });
  }

  /** Gamepads send no events, so this is called in each frame. */
  poll(): void {
    const pad = navigator.getGamepads?.().find((one) => one?.mapping === "standard");
    const before = this.pad;
    if (!pad && !before.pressed.length) return;
    const axis = (n: number) => (pad && Math.abs(pad.axes[n]) > DEAD_ZONE ? pad.axes[n] * Math.abs(pad.axes[n]) : 0);
    const pressed = pad?.buttons.map((button) => button.pressed) ?? [];
    const pair = (plus: number, minus: number) => Number(pressed[plus] ?? 0) - Number(pressed[minus] ?? 0);
    const [roll, tilt] = [pair(15, 14), pair(12, 13)];
    const push = { right: axis(0), away: -axis(1), turn: axis(2), up: -axis(3), roll, tilt };
    this.pad = { push, pressed, trigger: pad?.buttons[7]?.value ?? 0 };
    if (this.pad.trigger !== before.trigger) this.alpha.valueAsNumber = this.pad.trigger;
    for (const [n, id] of Object.entries(PAD_BUTTONS)) if (pressed[+n] && !before.pressed[+n]) find(id).click();
    this.send();
  }

  private send(mayStart = true): void {
    const pushes = [...[...this.keys].map((code) => KEYS[code] ?? {}), ...this.sticks.values(), this.pad.push];
    const amounts = AXES.map((axis) => pushes.reduce((sum, push) => sum + (push[axis] ?? 0), 0));
    const [right, away, up, roll, tilt, turn] = amounts;
    // "Away" is the table's axis nearest to where the camera looks, so that a key moves the hand in a straight line.
    const look = this.stage.orbit.target.clone().sub(this.stage.camera.position);
    const [x, y] = Math.abs(look.x) > Math.abs(look.y) ? [Math.sign(look.x), 0] : [0, Math.sign(look.y)];
    const intent: Intent = {
      move: [away * x + right * y, away * y - right * x, up],
      turn: [tilt * y - roll * x, -tilt * x - roll * y, -turn],
      toward: this.dragged?.toArray() ?? null,
      level: this.keys.has("KeyV") || Boolean(this.pad.pressed[3]),
      slow: this.keys.has("ShiftLeft") || this.keys.has("ShiftRight") || Boolean(this.pad.pressed[4]),
      alpha: this.alpha.valueAsNumber,
      grasp: this.grasp.value,
    };
    const active = amounts.flatMap((amount, n) => (amount ? [`${AXES[n]} ${Math.sign(amount)}`] : []));
    active.push(...(intent.toward ? ["drag"] : []), ...(intent.level ? ["level"] : []));
    active.push(`grip ${Math.round(3 * intent.alpha)}`);
    const [text, fresh] = [JSON.stringify(intent), active.some((name) => !this.last.active.includes(name))];
    if (text === this.last.text) return;
    this.last = { text, active };
    find("grip").textContent = intent.alpha < 0.5 ? "Close hand" : "Open hand";
    this.onIntent(intent, fresh && mayStart);
  }
}

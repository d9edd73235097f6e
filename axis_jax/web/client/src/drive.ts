/** The teleoperation page. */

import { Figure } from "./drawing/figure";
import { Stage, wristCamera } from "./drawing/stage";
import { Controls } from "./driving/controls";
import { Guide } from "./driving/guide";
import type { News, Order } from "./driving/messages";
import { Outbox, type Verdict } from "./driving/outbox";
import { Recording } from "./driving/recording";
import { bytes, json, taskPath } from "./shared/api";
import { clock, contributor, count, find, make, messageOf, rememberName, say, sentence } from "./shared/dom";
import type { Description, Start } from "./shared/records";

const path = taskPath(decodeURIComponent(location.pathname.split("/")[2]));
const worker = new Worker("/static/physics.worker.js", { type: "module" });
const order = (message: Order) => worker.postMessage(message);
/** Milliseconds between questions about the goal, and the most samples that wait for one while nothing happens. */
const [ASK_EVERY, MOST_UNASKED] = [400, 40];
/** A change of pose that is not worth a new frame. */
const UNSEEN = 5e-5;
const PHRASES: Record<string, string> = { ontop: "on", nextto: "next to", aligned: "in line with" };
Object.assign(PHRASES, { leftof: "left of", rightof: "right of", infrontof: "in front of", raised: "held up high" });

function goalText(
  { words: [predicate, ...things], wanted }: Description["goal"][number],
  names: Description["names"],
): string {
  const [first, second = ""] = things.map((thing) => names[thing] ?? thing.replace(/_1$/, "").replaceAll("_", " "));
  const negation = ["lifted", "touched", "opened"].includes(predicate) ? "never " : "not ";
  return sentence(`${first} ${wanted ? "" : negation}${PHRASES[predicate] ?? predicate} ${second}`);
}

function announce(title: string, text: string, tone = ""): void {
  say("result-title", title);
  say("result-text", text);
  Object.assign(find("result"), { hidden: !title, className: `result ${tone}` });
}

class Session {
  private readonly stage = new Stage(find<HTMLCanvasElement>("canvas"));
  private readonly guide = new Guide();
  private readonly figure: Figure;
  private readonly controls: Controls;
  private readonly outbox: Outbox;
  private recording!: Recording;
  private ended = false;
  private asking = false;
  private accepted = 0;
  /** The newest poses, and the milliseconds left in which to glide to them. */
  private coming = { poses: new Float32Array() as Float32Array, left: 0 };

  constructor(
    private readonly scene: Description,
    private start: Start,
  ) {
    this.figure = new Figure(scene.shapes).pose(scene.poses);
    this.stage.scene.add(this.figure, this.guide);
    this.stage.inset = { camera: wristCamera(this.figure, scene.wrist), element: find("wrist") };
    this.stage.renderer.compile(this.stage.scene, this.stage.camera);
    this.controls = new Controls(this.stage, Object.keys(scene.robot.grasps), (intent, fresh) =>
      order({ kind: "intent", intent, fresh: fresh && !this.ended }),
    );
    this.outbox = new Outbox(
      (verdict) => this.judged(verdict),
      (text) => say("trouble", text),
    );
    worker.onmessage = ({ data }: MessageEvent<News>) => this.hear(data);
    find("retry").onclick = find("again").onclick = () => this.begin();
    find("reset").onclick = find("next").onclick = () => this.deal();
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden || !this.underway) return;
      order({ kind: "pause" });
      this.outbox.keep(this.recording);
    });
    setInterval(() => this.check(), ASK_EVERY);
    let counted = 0;
    setInterval(() => {
      say("rate", `${this.stage.frames - counted} fps`);
      counted = this.stage.frames;
    }, 1000);
    this.stage.run((elapsed) => this.animate(elapsed));
    this.begin();
  }

  private get underway(): boolean {
    return !this.ended && this.recording?.samples.length > 0;
  }

  private async deal(): Promise<void> {
    try {
      this.start = await json<Start>(`${path}/start`);
      this.begin();
    } catch (error) {
      say("offline", `${messageOf(error)} Retry needs no connection.`);
    }
  }

  private begin(): void {
    this.end();
    const { task, goal, rate, simulator } = this.scene;
    const random = Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36)).join("");
    const [id, recorded] = [`${this.start.seed}-${random}`, `${new Date().toISOString().slice(0, 19)}+00:00`];
    const { world } = this.start;
    this.recording = new Recording({ id, task, goal, rate, simulator, world, recorded, contributor: contributor() });
    this.ended = false;
    order({ kind: "start", start: this.start, run: id });
    this.controls.reset();
    announce("", "");
    this.showGoal();
  }

  /** Whatever ends it, the server has the last word on whether it succeeded. */
  private end(): void {
    order({ kind: "pause" });
    if (this.underway) this.outbox.end(this.recording);
    this.ended = true;
  }

  private hear(news: News): void {
    if (news.kind === "error") {
      this.end();
      announce("The simulation stopped", news.message, "bad");
      return;
    }
    if (news.run !== this.recording.draft.id || this.ended) return;
    const { samples } = this.recording;
    if (news.sample) samples.push(news.sample);
    const { poses } = this.coming;
    if (!news.sample || news.poses.some((value, n) => Math.abs(value - poses[n]) > UNSEEN)) {
      this.coming = { poses: news.poses, left: news.sample ? 1000 / this.scene.rate : 1e-6 };
    }
    this.controls.target.fromArray(news.target);
    const [x, y, z] = news.target.map((metres) => (100 * metres).toFixed(1));
    say("place", `x ${x}  y ${y}  z ${z} cm`);
    say("time", clock(samples.length / this.scene.rate));
    say("loading", "");
    find("hint").hidden = samples.length > 0;
    if (samples.length >= this.scene.longest * this.scene.rate) {
      this.end();
      announce("Out of time", `An attempt may last ${this.scene.longest / 60} minutes.`, "bad");
    }
  }

  private animate(elapsed: number): void {
    this.controls.poll();
    if (this.coming.left <= 0) return;
    const share = Math.min(elapsed / this.coming.left, 1);
    this.figure.pose(this.coming.poses, share);
    this.guide.follow(this.controls.target, share);
    this.coming.left -= elapsed;
    this.stage.stale = true;
  }

  private async check(): Promise<void> {
    if (!this.underway) return;
    const { recording } = this;
    recording.draft.contributor = contributor();
    this.outbox.keep(recording);
    const unasked = recording.samples.length - recording.judged;
    if (this.asking || !unasked || (unasked < MOST_UNASKED && !recording.eventful)) return;
    this.asking = true;
    try {
      await recording.judge();
      say("offline", "");
    } catch (error) {
      say("offline", `${messageOf(error)} Carry on: this attempt is kept, and will be checked later.`);
    }
    this.asking = false;
    if (recording !== this.recording) return;
    this.showGoal();
    if (!recording.succeeded || this.ended) return;
    this.end();
    announce("You did it!", "The server is replaying your attempt…");
  }

  private showGoal(): void {
    const met = (part: number) => (this.recording.since[part] === undefined ? "" : "met");
    const parts = this.scene.goal.map((part, n) => make("li", { className: met(n) }, goalText(part, this.scene.names)));
    find("goal").replaceChildren(...parts);
  }

  private judged({ id, verdict, reason }: Verdict): void {
    const isGood = verdict === "accepted";
    if (isGood) say("tally", `✓ ${count(++this.accepted, "attempt")} accepted`);
    say("offline", "");
    if (id !== this.recording.draft.id) {
      say("earlier", isGood ? "" : `An earlier attempt was not accepted: ${reason}.`);
    } else if (isGood) {
      announce("Accepted. Thank you!", "It is saved. Each new layout teaches the robot something more.", "good");
    } else {
      announce("Not accepted", `${sentence(reason ?? verdict)}.`, "bad");
    }
  }
}

async function load(): Promise<void> {
  rememberName(find("name"));
  const seed = new URLSearchParams(location.search).get("seed");
  const [description, binary, start] = await Promise.all([
    json<Description>(path),
    bytes(`${path}/model`),
    json<Start>(`${path}/start${seed ? `?seed=${encodeURIComponent(seed)}` : ""}`),
  ]);
  document.title = sentence(description.task.instruction);
  say("instruction", document.title);
  order({ kind: "load", description, binary });
  new Session(description, start);
}

worker.onerror = () => say("loading", "The simulator did not load. Reload the page to try again.");
load().catch((error) => say("loading", messageOf(error)));

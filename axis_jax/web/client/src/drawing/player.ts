/** Plays a stored attempt in the dashboard's dialog. */

import { bytes, json, taskPath } from "../shared/api";
import { find, say } from "../shared/dom";
import type { Description } from "../shared/records";
import { Figure } from "./figure";
import { Stage, wristCamera } from "./stage";

const [dialog, slider] = [find<HTMLDialogElement>("player"), find<HTMLInputElement>("moment")];
const stage = new Stage(find<HTMLCanvasElement>("canvas"));
let [figure, playing, at] = [undefined as Figure | undefined, false, 0];
let advance = (_elapsed: number) => {};

function play(on: boolean): void {
  playing = on;
  find("play").textContent = on ? "Pause" : "Play";
}

stage.run((elapsed) => dialog.open && playing && advance(elapsed));

export async function replay(task: string, id: string): Promise<void> {
  play(false);
  figure?.dispose();
  stage.stale = true;
  const [scene, content] = await Promise.all([json<Description>(taskPath(task)), bytes(`/api/attempts/${id}/poses`)]);
  const [poses, width, own] = [new Float32Array(content), scene.poses.length, new Figure(scene.shapes)];
  const last = poses.length / width - 1;
  figure?.dispose();
  figure = own;
  stage.scene.add(own);
  stage.inset = { camera: wristCamera(own, scene.wrist), element: find("wrist") };
  const seek = (sample: number) => {
    at = Math.min(sample, last);
    own.pose(poses.subarray(Math.floor(at) * width)).pose(poses.subarray(Math.ceil(at) * width), at % 1);
    slider.valueAsNumber = at;
    say("played", `${(at / scene.rate).toFixed(1)} / ${(last / scene.rate).toFixed(1)} s`);
    stage.stale = true;
    if (at === last) play(false);
  };
  slider.max = String(last);
  slider.oninput = () => {
    play(false);
    seek(slider.valueAsNumber);
  };
  find("play").onclick = () => {
    if (at === last) seek(0);
    play(!playing);
  };
  advance = (elapsed) => seek(at + (elapsed * scene.rate) / 1000);
  seek(0);
  play(true);
}

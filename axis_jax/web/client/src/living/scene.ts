/** The robot, the person and the box, on a floor. */

import * as THREE from "three";
import { Figure } from "../drawing/figure";
import { Stage } from "../drawing/stage";
import type { Description, State } from "./link";

const [PELVIS, NECK, HEAD] = [0, 7, 8];
const [NOTICED, Y] = [0.003, new THREE.Vector3(0, 1, 0)];

function solid(geometry: THREE.BufferGeometry, color: number): THREE.Mesh {
  const mesh = new THREE.Mesh(geometry, new THREE.MeshLambertMaterial({ color }));
  mesh.castShadow = true;
  return mesh;
}

class Person extends THREE.Group {
  private readonly balls: THREE.Mesh[];
  private readonly bones: THREE.Mesh[];

  constructor(private readonly parents: number[]) {
    super();
    const radii = parents.map((_, joint) => (joint === NECK || joint === PELVIS ? 0.1 : joint < NECK ? 0.06 : 0.042));
    const balls = radii.map((radius, joint) => (joint === HEAD ? 0.1 : radius));
    this.balls = balls.map((radius) => solid(new THREE.SphereGeometry(radius, 12, 8), 0xf28c33));
    this.bones = radii.map((radius) => solid(new THREE.CylinderGeometry(radius, radius, 1, 12, 1, true), 0xf28c33));
    this.add(...this.balls, ...this.bones.slice(1));
  }

  pose(joints: number[][], share: number): void {
    this.balls.forEach(({ position }, joint) => {
      position.lerp(new THREE.Vector3().fromArray(joints[joint]), share);
      if (joint === PELVIS) return;
      const [bone, along] = [this.bones[joint], this.balls[this.parents[joint]].position.clone().sub(position)];
      bone.position.copy(position).addScaledVector(along, 0.5);
      bone.scale.y = along.length();
      bone.quaternion.setFromUnitVectors(Y, along.normalize());
    });
  }
}

export class Scene {
  readonly stage: Stage;
  /** What augmented reality leaves out, since the real ones are there. */
  readonly surroundings = new THREE.Group();
  private readonly robot: Figure;
  private readonly person: Person;
  private readonly box: THREE.Mesh;
  private readonly stand: THREE.Mesh;
  private drawn: number[] = [];

  constructor(canvas: HTMLCanvasElement, { shapes, parents, box }: Description) {
    this.stage = new Stage(canvas, { from: [1.5, 3.1, 1.7], at: [0.45, 0, 0.95], radius: 2.4 });
    [this.robot, this.person] = [new Figure(shapes), new Person(parents)];
    const [[x, y, z], [long, wide, tall]] = [box.start, box.half];
    this.box = solid(new THREE.BoxGeometry(2 * long, 2 * wide, 2 * tall), 0xb88c59);
    const top = solid(new THREE.BoxGeometry(2.4 * long, 4.4 * wide, 0.02).translate(0, 0, (z - tall) / 2), 0x77808f);
    this.stand = solid(new THREE.BoxGeometry(0.05, 0.05, z - tall), 0x77808f).add(top);
    this.stand.position.set(x, y, (z - tall) / 2 - 0.01);
    const floor = new THREE.Mesh(new THREE.CircleGeometry(3, 48), new THREE.MeshLambertMaterial({ color: 0xccd3dd }));
    floor.receiveShadow = true;
    const grid = new THREE.PolarGridHelper(3, 0, 6, 48, 0xaab3c0, 0xaab3c0).rotateX(Math.PI / 2).translateY(0.002);
    this.surroundings.add(floor, grid, this.person);
    this.robot.visible = this.person.visible = this.box.visible = this.stand.visible = false;
    this.stage.scene.add(this.robot, this.box, this.stand, this.surroundings);
  }

  /** The person and the box come ten times a second, so they glide. A scene that has not moved is not drawn again. */
  show({ bodies, person, box }: State, elapsed: number): void {
    const share = 1 - Math.exp(-elapsed / 50);
    this.robot.pose(bodies.flat());
    if (person) this.person.pose(person, this.person.visible ? share : 1);
    if (box) this.box.position.lerp(new THREE.Vector3().fromArray(box), this.box.visible ? share : 1);
    this.robot.visible = true;
    this.person.visible = person !== null;
    this.box.visible = this.stand.visible = box !== null;
    const moving = [...this.robot.children, ...(person ? this.person.children : []), ...(box ? [this.box] : [])];
    const places = moving.flatMap(({ position }) => position.toArray());
    if (places.length !== this.drawn.length || places.some((place, n) => Math.abs(place - this.drawn[n]) > NOTICED)) {
      [this.drawn, this.stage.stale] = [places, true];
    }
  }
}

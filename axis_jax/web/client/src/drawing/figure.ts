/** The renderer's shapes as three.js meshes: one for each body. */

import * as THREE from "three";
import { mergeGeometries } from "three/addons/utils/BufferGeometryUtils.js";
import type { Shape } from "../shared/records";

const SIDES = 24;
const RINGS = 10;
const MATERIAL = new THREE.MeshLambertMaterial({ vertexColors: true, side: THREE.DoubleSide });
MATERIAL.shadowSide = THREE.BackSide;

/** The part of the cube [-1, 1]³ where j x² + k y² <= a + b z + c z²: a box, a sliver of a wedge, or a round shape. */
function surfaces({ profile: [j, k, a, b, c], shell }: Shape): THREE.BufferGeometry[] {
  if (!j) return [new THREE.BoxGeometry(2, 2, 2)];
  if (!k) {
    const corners = [new THREE.Vector3(-1, 0, -1), new THREE.Vector3(1, 0, -1), new THREE.Vector3(0, 0, 1)];
    return [new THREE.BufferGeometry().setFromPoints(corners).setIndex([0, 1, 2])];
  }
  const radius = (z: number) => Math.sqrt(Math.max(a + z * (b + c * z), 0));
  const rings = b || c ? RINGS : 1;
  const heights = Array.from({ length: rings + 1 }, (_, ring) => -Math.cos((Math.PI * ring) / rings));
  const outline = heights.map((z) => new THREE.Vector2(radius(z), z));
  const ends = shell ? [] : [-1, 1].filter((z) => radius(z) > 0.01);
  return [
    new THREE.LatheGeometry(outline, SIDES).rotateX(Math.PI / 2),
    ...ends.map((z) => new THREE.CircleGeometry(radius(z), SIDES).translate(0, 0, 1).rotateX(z < 0 ? Math.PI : 0)),
  ];
}

function placed(shape: Shape): THREE.BufferGeometry[] {
  const matrix = new THREE.Matrix4().setFromMatrix3(new THREE.Matrix3().fromArray(shape.axes).transpose());
  matrix.setPosition(new THREE.Vector3().fromArray(shape.centre));
  const colour = new THREE.Color().fromArray(shape.colour).convertSRGBToLinear().toArray();
  return surfaces(shape).map((surface) => {
    surface.deleteAttribute("uv").applyMatrix4(matrix);
    if (!surface.hasAttribute("normal")) surface.computeVertexNormals();
    const colours = Array.from({ length: surface.attributes.position.count }, () => colour).flat();
    return surface.setAttribute("color", new THREE.Float32BufferAttribute(colours, 3));
  });
}

export class Figure extends THREE.Group {
  readonly bodies = new Map<number, THREE.Mesh>();

  constructor(shapes: Shape[]) {
    super();
    for (const body of new Set(shapes.map((shape) => shape.body))) {
      const parts = shapes.filter((shape) => shape.body === body).flatMap(placed);
      const mesh = new THREE.Mesh(mergeGeometries(parts), MATERIAL);
      mesh.castShadow = mesh.receiveShadow = true;
      this.bodies.set(body, mesh);
      this.add(mesh);
    }
  }

  /** Moves each body `share` of the way to its row of `poses`: a position, then a quaternion with w first. */
  pose(poses: ArrayLike<number>, share = 1): this {
    const [position, turn] = [new THREE.Vector3(), new THREE.Quaternion()];
    for (const [body, mesh] of this.bodies) {
      const at = 7 * body;
      mesh.position.lerp(position.fromArray(poses, at), share);
      mesh.quaternion.slerp(turn.set(poses[at + 4], poses[at + 5], poses[at + 6], poses[at + 3]).normalize(), share);
    }
    return this;
  }

  dispose(): void {
    this.removeFromParent();
    for (const mesh of this.bodies.values()) mesh.geometry.dispose();
  }
}

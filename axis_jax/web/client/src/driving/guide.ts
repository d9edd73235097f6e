/** A dot at the target, and a plumb line to a ring on the table. Depth is hard to judge on a screen without them. */

import * as THREE from "three";

export class Guide extends THREE.Group {
  private readonly dot: THREE.Mesh;
  private readonly line: THREE.Mesh;

  constructor() {
    super();
    const paint = new THREE.MeshBasicMaterial({ color: 0x1f6bff, fog: false });
    this.dot = new THREE.Mesh(new THREE.SphereGeometry(0.007, 12, 8), paint);
    this.line = new THREE.Mesh(new THREE.BoxGeometry(0.0018, 0.0018, 1).translate(0, 0, 0.5), paint);
    const onTop = Object.assign(paint.clone(), { depthTest: false });
    const ring = new THREE.Mesh(new THREE.RingGeometry(0.014, 0.018, 24).translate(0, 0, 0.003), onTop);
    ring.renderOrder = 1;
    this.add(this.dot, this.line, ring);
    this.dot.layers.set(1); // it would fill the wrist's view
  }

  follow({ x, y, z }: THREE.Vector3, share: number): void {
    this.position.lerp(new THREE.Vector3(x, y, 0), share);
    this.line.scale.z = this.dot.position.z = THREE.MathUtils.lerp(this.dot.position.z, z, share);
  }
}

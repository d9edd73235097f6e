<!-- PAL's two-armed TIAGo: published kinematics, masses and limits, in primitive shapes, with wide parallel grippers.
     The omnidirectional base is three joints. The controller cancels gravity. The robot does not collide with itself. -->
<mujoco model="tiago">
  <compiler angle="radian"/>
  <default>
    <default class="base"><joint type="slide"/><position kp="50000" kv="3500"/></default>
    <default class="arm"><joint armature="0.8"/><position kp="1100" kv="60"/></default>
    <default class="wrist"><joint armature="0.15"/><position kp="180" kv="10"/></default>
    <default class="finger">
      <joint type="slide" axis="0 1 0" range="0 0.06" armature="1.5" damping="40" solreflimit="0.025 1"/>
      <general ctrlrange="0 1" gainprm="-140" biastype="affine" biasprm="120 -2000" forcerange="-40 40"/>
    </default>
    <default class="white">
      <geom type="cylinder" contype="0" conaffinity="0" group="2" mass="0" rgba="0.93 0.93 0.93 1"/>
      <default class="dark"><geom rgba="0.2 0.2 0.22 1"/></default>
    </default>
    <default class="solid">
      <geom type="box" contype="1" conaffinity="0" group="3" mass="0" priority="2" friction="0.12" solref="0.025 1" solimp="0.97 0.995 0.001"/>
      <!-- Only a finger's inner face is rubber, so that its back and tip slide along what they push. -->
      <default class="pad"><geom pos="0 0.003 0" size="0.015 0.003 0.058" condim="4" friction="1.6 0.015"/></default>
      <default class="back"><geom group="2" pos="0 0.0075 0" size="0.016 0.005 0.06" rgba="0.12 0.12 0.13 1"/></default>
    </default>
  </default>
  <worldbody>
    <body name="base" gravcomp="1">
      <joint name="base_x" class="base" axis="1 0 0"/>
      <joint name="base_y" class="base" axis="0 1 0"/>
      <joint name="base_yaw" armature="10"/>
      <inertial mass="63.53" pos="-0.005 0 0.137" diaginertia="2.326 2.585 3.471"/>
      <geom class="white" type="box" pos="0 0 0.2" size="0.358 0.247 0.1"/>
      <geom class="dark" type="box" pos="0 0 0.055" size="0.33 0.235 0.05"/>
      <geom class="dark" type="box" pos="-0.062 0 0.546" size="0.09 0.1 0.275"/>
      <geom class="solid" pos="0 0 0.16" size="0.358 0.247 0.14"/>
      <body name="torso_lift" pos="-0.062 0 0.8662" gravcomp="1">
        <joint name="torso_lift" type="slide" range="0 0.35" actuatorfrcrange="-500 500"/>
        <inertial mass="7.339" pos="0.04 -0.003 -0.191" diaginertia="0.229 0.245 0.092"/>
        <geom class="white" type="box" pos="0 0 -0.23" size="0.13 0.13 0.2"/>
        <geom class="white" type="box" pos="0.04 0 -0.06" size="0.19 0.23 0.06"/>
        <body name="head_1" pos="0.182 0 0" gravcomp="1">
          <joint name="head_1" class="wrist" range="-1.309 1.309" actuatorfrcrange="-5.197 5.197"/>
          <inertial mass="0.622" pos="-0.005 0.002 0.072" diaginertia="0.0014 0.0012 0.0009"/>
          <geom class="dark" fromto="0 0 0 0 0 0.1" size="0.043"/>
          <body name="head_2" pos="0.005 0 0.098" quat="1 1 0 0" gravcomp="1">
            <joint name="head_2" class="wrist" range="-1.0472 0.785398" actuatorfrcrange="-5.197 5.197"/>
            <inertial mass="0.887" pos="0.056 0.061 0" diaginertia="0.0055 0.0044 0.0035"/>
            <geom class="white" type="ellipsoid" pos="0.01 0.045 0" size="0.095 0.085 0.13"/>
            <geom class="dark" type="box" pos="0.08 0.07 0" size="0.02 0.018 0.08"/>
          </body>
        </body>
        <body name="arm_left_1" pos="0.02556 0.19 -0.171" quat="0 1 1 0" gravcomp="1">
          <joint name="arm_left_1" class="arm" range="-1.1781 1.5708" actuatorfrcrange="-43 43"/>
          <inertial mass="1.563" pos="0.061 -0.022 0.013" diaginertia="0.0051 0.0051 0.0051"/>
          <geom class="white" type="box" pos="0.06 -0.018 0.022" size="0.11 0.055 0.05"/>
          <body name="arm_left_2" pos="0.125 -0.0195 0.031" quat="1 1 0 0" gravcomp="1">
            <joint name="arm_left_2" class="arm" range="-1.1781 1.5708" actuatorfrcrange="-43 43"/>
            <inertial mass="1.8" pos="0.03 0 0.006" diaginertia="0.0044 0.0043 0.0018"/>
            <geom class="white" type="sphere" size="0.06"/>
            <body name="arm_left_3" pos="0.0895 0 -0.0015" quat="1 1 1 1" gravcomp="1">
              <joint name="arm_left_3" class="arm" range="-0.785398 3.92699" actuatorfrcrange="-26 26"/>
              <inertial mass="1.8" pos="0.007 -0.004 0.134" diaginertia="0.02 0.0197 0.0026"/>
              <geom class="white" fromto="0 0 -0.08 -0.02 0 0.222" size="0.05"/>
              <body name="arm_left_4" pos="-0.02 -0.027 0.222" quat="1 1 -1 1" gravcomp="1">
                <joint name="arm_left_4" class="arm" range="-0.392699 2.35619" actuatorfrcrange="-26 26"/>
                <inertial mass="1.433" pos="0.096 -0.015 -0.018" diaginertia="0.002 0.0084 0.0087"/>
                <geom class="white" type="sphere" size="0.06"/>
                <body name="arm_left_5" pos="0.162 -0.02 -0.027" quat="1 0 -1 0" gravcomp="1">
                  <joint name="arm_left_5" class="wrist" range="-2.0944 2.0944" actuatorfrcrange="-3 3"/>
                  <inertial mass="1.656" pos="0.001 0 0.077" diaginertia="0.0061 0.0056 0.0018"/>
                  <geom class="white" fromto="0 0 0.16 0 0 -0.14" size="0.045"/>
                  <geom class="solid" type="capsule" fromto="0 0 0.15 0 0 -0.15" size="0.045"/>
                  <body name="arm_left_6" pos="0 0 -0.15" quat="1 -1 -1 -1" gravcomp="1">
                    <joint name="arm_left_6" class="wrist" range="-1.41372 1.41372" actuatorfrcrange="-6.6 6.6"/>
                    <inertial mass="0.37" pos="0 -0.003 0" diaginertia="2e-4 2e-4 2e-4"/>
                    <geom class="dark" type="sphere" size="0.048"/>
                    <body name="arm_left_7" pos="0 0 0" quat="1 1 1 1" gravcomp="1">
                      <joint name="arm_left_7" class="wrist" range="-2.0944 2.0944" actuatorfrcrange="-6.6 6.6"/>
                      <inertial mass="1.137" pos="0 0 -0.074" diaginertia="0.0031 0.0028 0.0008"/>
                      <body name="hand_left" quat="0 1 0 0">
                        <geom class="dark" fromto="0 0 0.03 0 0 0.12" size="0.034"/>
                        <geom class="dark" type="box" pos="0 0 0.14" size="0.025 0.065 0.025"/>
                        <geom class="solid" pos="0 0 0.12" size="0.025 0.065 0.045"/>
                        <site name="grip_left" pos="0 0 0.27"/>
                        <body name="finger_left_a" pos="0 0 0.225" gravcomp="1">
                          <joint name="finger_left_a" class="finger"/>
                          <inertial mass="0.107" pos="0 0 0" diaginertia="2e-4 2e-4 2e-5"/>
                          <geom class="pad"/><geom class="back"/>
                        </body>
                        <body name="finger_left_b" pos="0 0 0.225" quat="0 0 0 1" gravcomp="1">
                          <joint name="finger_left_b" class="finger"/>
                          <inertial mass="0.107" pos="0 0 0" diaginertia="2e-4 2e-4 2e-5"/>
                          <geom class="pad"/><geom class="back"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
        <body name="arm_right_1" pos="0.02556 -0.19 -0.171" quat="1 0 0 -1" gravcomp="1">
          <joint name="arm_right_1" class="arm" range="-1.1781 1.5708" actuatorfrcrange="-43 43"/>
          <inertial mass="1.563" pos="0.061 -0.022 -0.013" diaginertia="0.0051 0.0051 0.0051"/>
          <geom class="white" type="box" pos="0.06 -0.018 -0.022" size="0.11 0.055 0.05"/>
          <body name="arm_right_2" pos="0.125 -0.0195 -0.031" quat="1 -1 0 0" gravcomp="1">
            <joint name="arm_right_2" class="arm" range="-1.1781 1.5708" actuatorfrcrange="-43 43"/>
            <inertial mass="1.8" pos="0.03 0 -0.006" diaginertia="0.0044 0.0043 0.0018"/>
            <geom class="white" type="sphere" size="0.06"/>
            <body name="arm_right_3" pos="0.0895 0 -0.0015" quat="1 -1 -1 1" gravcomp="1">
              <joint name="arm_right_3" class="arm" range="-3.53429 1.5708" actuatorfrcrange="-26 26"/>
              <inertial mass="1.8" pos="0.007 -0.004 -0.134" diaginertia="0.02 0.0196 0.0026"/>
              <geom class="white" fromto="0 0 0.08 -0.02 0 -0.222" size="0.05"/>
              <body name="arm_right_4" pos="-0.02 -0.027 -0.222" quat="1 -1 -1 -1" gravcomp="1">
                <joint name="arm_right_4" class="arm" range="-0.392699 2.35619" actuatorfrcrange="-26 26"/>
                <inertial mass="1.433" pos="-0.096 0.015 0.018" diaginertia="0.002 0.0084 0.0087"/>
                <geom class="white" type="sphere" size="0.06"/>
                <body name="arm_right_5" pos="-0.162 0.02 0.027" quat="1 0 -1 0" gravcomp="1">
                  <joint name="arm_right_5" class="wrist" range="-2.0944 2.0944" actuatorfrcrange="-3 3"/>
                  <inertial mass="0.936" pos="0.001 0 -0.077" diaginertia="0.001 0.0008 0.0004"/>
                  <geom class="white" fromto="0 0 -0.16 0 0 0.14" size="0.045"/>
                  <geom class="solid" type="capsule" fromto="0 0 -0.15 0 0 0.15" size="0.045"/>
                  <body name="arm_right_6" pos="0 0 0.15" quat="1 -1 -1 -1" gravcomp="1">
                    <joint name="arm_right_6" class="wrist" range="-1.41372 1.41372" actuatorfrcrange="-6.6 6.6"/>
                    <inertial mass="0.303" pos="0 -0.003 0" diaginertia="4e-5 3e-5 3e-5"/>
                    <geom class="dark" type="sphere" size="0.048"/>
                    <body name="arm_right_7" pos="0 0 0" quat="1 1 1 1" gravcomp="1">
                      <joint name="arm_right_7" class="wrist" range="-2.0944 2.0944" actuatorfrcrange="-6.6 6.6"/>
                      <inertial mass="1.003" pos="0 0 0.082" diaginertia="0.0026 0.0023 0.0007"/>
                      <body name="hand_right">
                        <geom class="dark" fromto="0 0 0.03 0 0 0.12" size="0.034"/>
                        <geom class="dark" type="box" pos="0 0 0.14" size="0.025 0.065 0.025"/>
                        <geom class="solid" pos="0 0 0.12" size="0.025 0.065 0.045"/>
                        <site name="grip_right" pos="0 0 0.27"/>
                        <body name="finger_right_a" pos="0 0 0.225" gravcomp="1">
                          <joint name="finger_right_a" class="finger"/>
                          <inertial mass="0.107" pos="0 0 0" diaginertia="2e-4 2e-4 2e-5"/>
                          <geom class="pad"/><geom class="back"/>
                        </body>
                        <body name="finger_right_b" pos="0 0 0.225" quat="0 0 0 1" gravcomp="1">
                          <joint name="finger_right_b" class="finger"/>
                          <inertial mass="0.107" pos="0 0 0" diaginertia="2e-4 2e-4 2e-5"/>
                          <geom class="pad"/><geom class="back"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <equality>
    <joint joint1="finger_left_a" joint2="finger_left_b" solref="0.025 1" solimp="0.95 0.99 0.001"/>
    <joint joint1="finger_right_a" joint2="finger_right_b" solref="0.025 1" solimp="0.95 0.99 0.001"/>
  </equality>
  <actuator>
    <position joint="base_x" class="base"/>
    <position joint="base_y" class="base"/>
    <position joint="base_yaw" kp="12000" kv="800"/>
    <position joint="torso_lift" kp="20000" kv="1200"/>
    <position joint="head_1" class="wrist"/>
    <position joint="head_2" class="wrist"/>
    <position joint="arm_left_1" class="arm"/>
    <position joint="arm_left_2" class="arm"/>
    <position joint="arm_left_3" class="arm"/>
    <position joint="arm_left_4" class="arm"/>
    <position joint="arm_left_5" class="wrist"/>
    <position joint="arm_left_6" class="wrist"/>
    <position joint="arm_left_7" class="wrist"/>
    <position joint="arm_right_1" class="arm"/>
    <position joint="arm_right_2" class="arm"/>
    <position joint="arm_right_3" class="arm"/>
    <position joint="arm_right_4" class="arm"/>
    <position joint="arm_right_5" class="wrist"/>
    <position joint="arm_right_6" class="wrist"/>
    <position joint="arm_right_7" class="wrist"/>
    <!-- The control is 0 for open and 1 for shut. Shut aims past the stop, so that thin things are held as hard. -->
    <general joint="finger_left_a" class="finger"/>
    <general joint="finger_right_a" class="finger"/>
  </actuator>
</mujoco>

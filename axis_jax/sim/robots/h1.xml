<!-- The Unitree H1: published kinematics, inertias, and joint and torque limits, in primitive shapes.
     Group 2 is drawn and group 3 collides: with a floor, and not with itself. A sole is a heel and two toe corners. -->
<mujoco model="h1">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <joint damping="1" armature="0.1"/>
    <default class="light">
      <geom type="capsule" contype="0" conaffinity="0" group="2" rgba="0.72 0.74 0.78 1"/>
      <default class="dark"><geom rgba="0.16 0.17 0.2 1"/></default>
    </default>
    <default class="solid">
      <geom type="sphere" contype="0" conaffinity="1" group="3"/>
      <default class="sole"><geom size="0.014"/></default>
    </default>
  </default>
  <worldbody>
    <body name="pelvis" pos="0 0 1.06">
      <freejoint name="root"/>
      <inertial mass="5.39" pos="-0.0002 4e-05 -0.04522" diaginertia="0.049021 0.044582 0.0082462" quat="0.4983 0.49945 -0.5005 0.50174"/>
      <geom class="dark" fromto="0 0 -0.03 0 0 -0.12" size="0.06"/>
      <geom class="dark" fromto="0 -0.09 -0.09 0 0.09 -0.09" size="0.055"/>
      <geom class="solid" pos="0 0 -0.1" size="0.1"/>
      <body name="left_hip_yaw_link" pos="0 0.0875 -0.1742">
        <joint name="left_hip_yaw" axis="0 0 1" range="-0.43 0.43"/>
        <inertial mass="2.244" pos="-0.04923 0.0001 0.0072" diaginertia="0.0030449 0.0029688 0.001892" quat="0.69699 0.21919 0.23329 0.64167"/>
        <geom class="dark" type="cylinder" fromto="-0.1 0 0 -0.03 0 0" size="0.06"/>
        <body name="left_hip_roll_link" pos="0.039468 0 0">
          <joint name="left_hip_roll" axis="1 0 0" range="-0.43 0.43"/>
          <inertial mass="2.232" pos="-0.0058 -0.00319 -9e-05" diaginertia="0.0024326 0.0022533 0.0020549" quat="0.04382 0.70721 -0.07291 0.70187"/>
          <geom class="dark" type="cylinder" fromto="0 -0.05 0 0 0.09 0" size="0.055"/>
          <body name="left_hip_pitch_link" pos="0 0.11536 0">
            <joint name="left_hip_pitch" axis="0 1 0" range="-1.57 1.57"/>
            <inertial mass="4.152" pos="0.00746 -0.02346 -0.08193" diaginertia="0.08295 0.082146 0.0051091" quat="0.97983 0.05135 -0.01699 -0.19238"/>
            <geom class="light" fromto="0 0 0 0 0 -0.38" size="0.048"/>
            <body name="left_knee_link" pos="0 0 -0.4">
              <joint name="left_knee" axis="0 1 0" range="-0.26 2.05"/>
              <inertial mass="1.721" pos="-0.00136 -0.00512 -0.1384" diaginertia="0.012524 0.01231 0.0019428" quat="0.62613 -0.03423 -0.04163 0.77785"/>
              <geom class="dark" type="cylinder" fromto="0 -0.05 0 0 0.05 0" size="0.052"/>
              <geom class="light" fromto="0 0 -0.03 0 0 -0.39" size="0.032"/>
              <geom class="solid" size="0.052"/>
              <body name="left_ankle_link" pos="0 0 -0.4">
                <joint name="left_ankle" axis="0 1 0" range="-0.87 0.52"/>
                <inertial mass="0.446" pos="0.06722 0.00015 -0.04497" diaginertia="0.0022085 0.0021896 0.0002142" quat="0.4891 0.5032 0.56578 0.43297"/>
                <geom class="dark" type="box" pos="0.0525 0 -0.052" size="0.1 0.04 0.018"/>
                <geom class="dark" fromto="0 0 0 0.03 0 -0.035" size="0.028"/>
                <geom class="sole" pos="-0.035 0 -0.056"/>
                <geom class="sole" pos="0.14 -0.03 -0.056"/>
                <geom class="sole" pos="0.14 0.03 -0.056"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip_yaw_link" pos="0 -0.0875 -0.1742">
        <joint name="right_hip_yaw" axis="0 0 1" range="-0.43 0.43"/>
        <inertial mass="2.244" pos="-0.04923 -0.0001 0.0072" diaginertia="0.0030449 0.0029688 0.001892" quat="0.64167 0.23329 0.21919 0.69699"/>
        <geom class="dark" type="cylinder" fromto="-0.1 0 0 -0.03 0 0" size="0.06"/>
        <body name="right_hip_roll_link" pos="0.039468 0 0">
          <joint name="right_hip_roll" axis="1 0 0" range="-0.43 0.43"/>
          <inertial mass="2.232" pos="-0.0058 0.00319 -9e-05" diaginertia="0.0024326 0.0022533 0.0020549" quat="-0.04382 0.70721 0.07291 0.70187"/>
          <geom class="dark" type="cylinder" fromto="0 0.05 0 0 -0.09 0" size="0.055"/>
          <body name="right_hip_pitch_link" pos="0 -0.11536 0">
            <joint name="right_hip_pitch" axis="0 1 0" range="-1.57 1.57"/>
            <inertial mass="4.152" pos="0.00746 0.02346 -0.08193" diaginertia="0.08295 0.082146 0.0051091" quat="0.97983 -0.05135 -0.01699 0.19238"/>
            <geom class="light" fromto="0 0 0 0 0 -0.38" size="0.048"/>
            <body name="right_knee_link" pos="0 0 -0.4">
              <joint name="right_knee" axis="0 1 0" range="-0.26 2.05"/>
              <inertial mass="1.721" pos="-0.00136 0.00512 -0.1384" diaginertia="0.012524 0.01231 0.0019428" quat="0.77785 -0.04163 -0.03423 0.62613"/>
              <geom class="dark" type="cylinder" fromto="0 -0.05 0 0 0.05 0" size="0.052"/>
              <geom class="light" fromto="0 0 -0.03 0 0 -0.39" size="0.032"/>
              <geom class="solid" size="0.052"/>
              <body name="right_ankle_link" pos="0 0 -0.4">
                <joint name="right_ankle" axis="0 1 0" range="-0.87 0.52"/>
                <inertial mass="0.446" pos="0.06722 -0.00015 -0.04497" diaginertia="0.0022085 0.0021896 0.0002142" quat="0.43297 0.56578 0.5032 0.4891"/>
                <geom class="dark" type="box" pos="0.0525 0 -0.052" size="0.1 0.04 0.018"/>
                <geom class="dark" fromto="0 0 0 0.03 0 -0.035" size="0.028"/>
                <geom class="sole" pos="-0.035 0 -0.056"/>
                <geom class="sole" pos="0.14 -0.03 -0.056"/>
                <geom class="sole" pos="0.14 0.03 -0.056"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="torso_link">
        <joint name="torso" axis="0 0 1" range="-2.35 2.35"/>
        <inertial mass="17.789" pos="0.000489 0.002797 0.20484" diaginertia="0.48731 0.40963 0.12784" quat="0.99999 -0.00131 -0.00282 -0.00349"/>
        <geom class="light" type="box" pos="0 0 0.26" size="0.075 0.115 0.21"/>
        <geom class="dark" fromto="0 -0.15 0.43 0 0.15 0.43" size="0.05"/>
        <geom class="dark" fromto="0.02 0 0.48 0.045 0 0.62" size="0.03"/>
        <geom class="dark" type="sphere" pos="0.045 0 0.68" size="0.073"/>
        <geom class="solid" pos="0 0 0.4" size="0.11"/>
        <body name="left_shoulder_pitch_link" pos="0.0055 0.15535 0.42999" euler="0.436329 0 0">
          <joint name="left_shoulder_pitch" axis="0 1 0" range="-2.87 2.87"/>
          <inertial mass="1.033" pos="0.005045 0.053657 -0.015715" diaginertia="0.0012994 0.00098711 0.0008582" quat="0.81486 0.57924 -0.02011 -0.00936"/>
          <body name="left_shoulder_roll_link" pos="-0.0055 0.0565 -0.0165" euler="-0.436329 0 0">
            <joint name="left_shoulder_roll" axis="1 0 0" range="-0.34 3.11"/>
            <inertial mass="0.793" pos="0.000679 0.00115 -0.094076" diaginertia="0.0017039 0.0015826 0.0010034" quat="0.73249 0.00917 0.07667 0.67638"/>
            <geom class="dark" fromto="0 0 0 0 0 -0.12" size="0.045"/>
            <body name="left_shoulder_yaw_link" pos="0 0 -0.1343">
              <joint name="left_shoulder_yaw" axis="0 0 1" range="-1.3 4.45"/>
              <inertial mass="0.839" pos="0.01365 0.002767 -0.16266" diaginertia="0.0040804 0.0037037 0.00062269" quat="0.70304 -0.03312 -0.04734 0.7088"/>
              <geom class="light" fromto="0 0 0 0.0185 0 -0.19" size="0.035"/>
              <body name="left_elbow_link" pos="0.0185 0 -0.198">
                <joint name="left_elbow" axis="0 1 0" range="-1.25 2.61"/>
                <inertial mass="0.669" pos="0.15908 -0.000144 -0.015776" diaginertia="0.0060183 0.0060058 0.0004083" quat="0.07652 0.72033 0.08531 0.6841"/>
                <geom class="light" fromto="0 0 0 0.26 0 -0.014" size="0.028"/>
                <geom class="dark" type="sphere" pos="0.28 0 -0.015" size="0.035"/>
              </body>
            </body>
          </body>
        </body>
        <body name="right_shoulder_pitch_link" pos="0.0055 -0.15535 0.42999" euler="-0.436329 0 0">
          <joint name="right_shoulder_pitch" axis="0 1 0" range="-2.87 2.87"/>
          <inertial mass="1.033" pos="0.005045 -0.053657 -0.015715" diaginertia="0.0012994 0.00098711 0.0008582" quat="0.57924 0.81486 0.00936 0.02011"/>
          <body name="right_shoulder_roll_link" pos="-0.0055 -0.0565 -0.0165" euler="0.436329 0 0">
            <joint name="right_shoulder_roll" axis="1 0 0" range="-3.11 0.34"/>
            <inertial mass="0.793" pos="0.000679 -0.00115 -0.094076" diaginertia="0.0017039 0.0015826 0.0010034" quat="0.67638 0.07667 0.00917 0.73249"/>
            <geom class="dark" fromto="0 0 0 0 0 -0.12" size="0.045"/>
            <body name="right_shoulder_yaw_link" pos="0 0 -0.1343">
              <joint name="right_shoulder_yaw" axis="0 0 1" range="-4.45 1.3"/>
              <inertial mass="0.839" pos="0.01365 -0.002767 -0.16266" diaginertia="0.0040804 0.0037037 0.00062269" quat="0.7088 -0.04734 -0.03312 0.70304"/>
              <geom class="light" fromto="0 0 0 0.0185 0 -0.19" size="0.035"/>
              <body name="right_elbow_link" pos="0.0185 0 -0.198">
                <joint name="right_elbow" axis="0 1 0" range="-1.25 2.61"/>
                <inertial mass="0.669" pos="0.15908 0.000144 -0.015776" diaginertia="0.0060183 0.0060058 0.0004083" quat="-0.07652 0.72033 -0.08531 0.6841"/>
                <geom class="light" fromto="0 0 0 0.26 0 -0.014" size="0.028"/>
                <geom class="dark" type="sphere" pos="0.28 0 -0.015" size="0.035"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <!-- PD servos, whose control is an angle. The gains are this project's; the shipped tracker is trained with them. -->
  <actuator>
    <position name="left_hip_yaw" joint="left_hip_yaw" kp="300" kv="10" forcerange="-200 200"/>
    <position name="left_hip_roll" joint="left_hip_roll" kp="500" kv="15" forcerange="-200 200"/>
    <position name="left_hip_pitch" joint="left_hip_pitch" kp="500" kv="15" forcerange="-200 200"/>
    <position name="left_knee" joint="left_knee" kp="500" kv="15" forcerange="-300 300"/>
    <position name="left_ankle" joint="left_ankle" kp="200" kv="6" forcerange="-40 40"/>
    <position name="right_hip_yaw" joint="right_hip_yaw" kp="300" kv="10" forcerange="-200 200"/>
    <position name="right_hip_roll" joint="right_hip_roll" kp="500" kv="15" forcerange="-200 200"/>
    <position name="right_hip_pitch" joint="right_hip_pitch" kp="500" kv="15" forcerange="-200 200"/>
    <position name="right_knee" joint="right_knee" kp="500" kv="15" forcerange="-300 300"/>
    <position name="right_ankle" joint="right_ankle" kp="200" kv="6" forcerange="-40 40"/>
    <position name="torso" joint="torso" kp="400" kv="16" forcerange="-200 200"/>
    <position name="left_shoulder_pitch" joint="left_shoulder_pitch" kp="200" kv="10" forcerange="-40 40"/>
    <position name="left_shoulder_roll" joint="left_shoulder_roll" kp="200" kv="10" forcerange="-40 40"/>
    <position name="left_shoulder_yaw" joint="left_shoulder_yaw" kp="100" kv="5" forcerange="-18 18"/>
    <position name="left_elbow" joint="left_elbow" kp="100" kv="5" forcerange="-18 18"/>
    <position name="right_shoulder_pitch" joint="right_shoulder_pitch" kp="200" kv="10" forcerange="-40 40"/>
    <position name="right_shoulder_roll" joint="right_shoulder_roll" kp="200" kv="10" forcerange="-40 40"/>
    <position name="right_shoulder_yaw" joint="right_shoulder_yaw" kp="100" kv="5" forcerange="-18 18"/>
    <position name="right_elbow" joint="right_elbow" kp="100" kv="5" forcerange="-18 18"/>
  </actuator>
</mujoco>

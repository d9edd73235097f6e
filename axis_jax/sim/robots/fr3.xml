<!-- The Franka Research 3 with the Franka Hand: published kinematics, inertias and limits, in primitive shapes.
     Its controller cancels gravity and joint friction, as the real one does. The arm does not collide with itself. -->
<mujoco model="fr3">
  <compiler angle="radian"/>
  <default>
    <default class="arm"><joint damping="0.21" armature="0.195"/></default>
    <default class="wrist"><joint damping="0.21" armature="0.074" actuatorfrcrange="-12 12"/></default>
    <default class="finger"><joint type="slide" axis="0 1 0" range="0 0.04" armature="1" damping="100"/></default>
    <default class="white">
      <geom type="capsule" contype="0" conaffinity="0" group="2" rgba="0.93 0.93 0.93 1"/>
      <default class="dark"><geom type="cylinder" rgba="0.2 0.2 0.22 1"/></default>
    </default>
    <default class="solid">
      <geom type="capsule" contype="0" conaffinity="1" group="3" friction="0.3" solref="0.01" solimp="0.95 0.99 0.001"/>
      <default class="pad"><geom type="box" condim="4" friction="1.2 0.01"/></default>
    </default>
  </default>
  <worldbody>
    <body name="link0" childclass="arm">
      <geom class="white" type="box" pos="-0.055 0 0.035" size="0.095 0.075 0.035"/>
      <geom class="white" type="cylinder" fromto="0 0 0 0 0 0.135" size="0.068"/>
      <geom class="dark" fromto="0 0 0.135 0 0 0.145" size="0.06"/>
      <body name="link1" pos="0 0 0.333" gravcomp="1">
        <joint name="joint1" range="-2.7437 2.7437" actuatorfrcrange="-87 87"/>
        <inertial mass="2.92747" pos="0 -0.018125 -0.038604" diaginertia="0.023929 0.022725 0.006106" quat="0.9981 -0.06054 0.0038 0.01101"/>
        <geom class="white" type="cylinder" fromto="0 0 -0.19 0 0 0" size="0.055"/>
        <geom class="white" fromto="0 -0.07 0 0 0.07 0" size="0.057"/>
        <geom class="dark" fromto="0 -0.004 0 0 0.004 0" size="0.059"/>
        <body name="link2" euler="-1.5707963268 0 0" gravcomp="1">
          <joint name="joint2" range="-1.7837 1.7837" actuatorfrcrange="-87 87"/>
          <inertial mass="2.93554" pos="0.003183 -0.074322 0.008815" diaginertia="0.062957 0.041192 0.024637" quat="0.5026 0.58444 -0.466 0.43437"/>
          <geom class="white" type="cylinder" fromto="0 0 0 0 -0.25 0" size="0.054"/>
          <geom class="dark" fromto="0 -0.19 0 0 -0.198 0" size="0.056"/>
          <body name="link3" pos="0 -0.316 0" euler="1.5707963268 0 0" gravcomp="1">
            <joint name="joint3" range="-2.9007 2.9007" actuatorfrcrange="-87 87"/>
            <inertial mass="2.2449" pos="0.040702 -0.00482 -0.028973" diaginertia="0.026741 0.018987 0.017159" quat="0.92103 -0.24416 0.15527 0.26075"/>
            <geom class="white" fromto="0 0 -0.066 0.0825 0 0" size="0.054"/>
            <body name="link4" pos="0.0825 0 0" euler="1.5707963268 0 0" gravcomp="1">
              <joint name="joint4" range="-3.0421 -0.1518" actuatorfrcrange="-87 87"/>
              <inertial mass="2.6156" pos="-0.04591 0.063049 -0.008519" diaginertia="0.05139 0.037272 0.016005" quat="0.43802 0.80331 0.00938 0.40341"/>
              <geom class="white" fromto="0 0 -0.055 0 0 0.055" size="0.056"/>
              <geom class="dark" fromto="0 0 -0.004 0 0 0.004" size="0.058"/>
              <geom class="white" fromto="0 0 0 -0.0825 0.075 0" size="0.054"/>
              <geom class="solid" fromto="0 0 0 -0.0825 0.075 0" size="0.06"/>
              <body name="link5" pos="-0.0825 0.384 0" euler="-1.5707963268 0 0" gravcomp="1">
                <joint name="joint5" class="wrist" range="-2.8065 2.8065"/>
                <inertial mass="2.32712" pos="-0.001604 0.029254 -0.097297" diaginertia="0.057934 0.044914 0.013063" quat="0.91903 0.1256 0.07515 -0.366"/>
                <geom class="dark" fromto="0 0 -0.266 0 0 -0.258" size="0.056"/>
                <geom class="white" type="cylinder" fromto="0 0 -0.31 0 0 -0.2" size="0.054"/>
                <geom class="white" fromto="0 0.01 -0.2 0 0.075 0" size="0.043"/>
                <geom class="solid" fromto="0 0 -0.25 0 0.06 0" size="0.052"/>
                <body name="link6" euler="1.5707963268 0 0" gravcomp="1">
                  <joint name="joint6" class="wrist" range="0.5445 4.5169"/>
                  <inertial mass="1.81704" pos="0.059713 -0.04103 -0.010169" diaginertia="0.017504 0.016112 0.001935" quat="0.6213 0.55267 0.51001 0.22008"/>
                  <geom class="white" type="cylinder" fromto="0 0 -0.05 0 0 0.04" size="0.047"/>
                  <geom class="white" type="box" pos="0.044 0 0" size="0.044 0.04 0.035"/>
                  <geom class="white" fromto="0.088 -0.01 0 0.088 0.036 0" size="0.044"/>
                  <geom class="solid" fromto="0 0 0 0.088 0 0" size="0.047"/>
                  <body name="link7" pos="0.088 0 0" euler="1.5707963268 0 0" gravcomp="1">
                    <joint name="joint7" class="wrist" range="-3.0159 3.0159"/>
                    <inertial mass="0.627143" pos="0.004523 0.008626 -0.016163" diaginertia="0.00022384 0.00022364 5.64e-07" quat="0.72758 0.09787 -0.24906 0.63168"/>
                    <geom class="white" type="cylinder" fromto="0 0 0 0 0 0.09" size="0.044"/>
                    <geom class="dark" fromto="0 0 0.09 0 0 0.107" size="0.036"/>
                    <geom class="solid" fromto="0 0 0 0 0 0.065" size="0.044"/>
                    <body name="hand" pos="0 0 0.107" euler="0 0 -0.7853981634" gravcomp="1">
                      <inertial mass="0.73" pos="-0.01 0 0.03" diaginertia="0.001 0.0025 0.0017"/>
                      <geom class="white" type="box" pos="0 0 0.036" size="0.022 0.1 0.03"/>
                      <geom class="white" type="box" pos="0 0 0.018" size="0.031 0.06 0.018"/>
                      <geom class="solid" type="box" pos="0 0 0.033" size="0.026 0.102 0.033"/>
                      <site name="grip" pos="0 0 0.1034"/>
                      <body name="left_finger" pos="0 0 0.0584" gravcomp="1">
                        <joint name="left_finger" class="finger"/>
                        <inertial mass="0.015" pos="0 0 0" diaginertia="2.375e-6 2.375e-6 7.5e-7"/>
                        <geom class="white" type="box" pos="0 0.012 0.018" size="0.0105 0.009 0.018"/>
                        <geom class="dark" type="box" pos="0 0.0055 0.044" size="0.009 0.0055 0.01"/>
                        <geom class="pad" pos="0 0.0055 0.029" size="0.0095 0.0055 0.025"/>
                      </body>
                      <body name="right_finger" pos="0 0 0.0584" euler="0 0 3.1415926536" gravcomp="1">
                        <joint name="right_finger" class="finger"/>
                        <inertial mass="0.015" pos="0 0 0" diaginertia="2.375e-6 2.375e-6 7.5e-7"/>
                        <geom class="white" type="box" pos="0 0.012 0.018" size="0.0105 0.009 0.018"/>
                        <geom class="dark" type="box" pos="0 0.0055 0.044" size="0.009 0.0055 0.01"/>
                        <geom class="pad" pos="0 0.0055 0.029" size="0.0095 0.0055 0.025"/>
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
    <joint joint1="left_finger" joint2="right_finger" solref="0.01 1" solimp="0.95 0.99 0.001"/>
  </equality>
  <!-- Stiffer servos, or lighter fingers, shake held objects loose: the solver does not see implicit damping. -->
  <actuator>
    <position joint="joint1" kp="1200" kv="96" inheritrange="1"/>
    <position joint="joint2" kp="1200" kv="96" inheritrange="1"/>
    <position joint="joint3" kp="900" kv="72" inheritrange="1"/>
    <position joint="joint4" kp="900" kv="72" inheritrange="1"/>
    <position joint="joint5" kp="150" kv="12" inheritrange="1"/>
    <position joint="joint6" kp="150" kv="12" inheritrange="1"/>
    <position joint="joint7" kp="75" kv="6" inheritrange="1"/>
    <!-- The control is 0 for open and 1 for shut. Shut aims past the stop, so that thin things are held as hard. -->
    <general joint="left_finger" ctrlrange="0 1" gainprm="-135" biastype="affine" biasprm="120 -3000" forcerange="-40 40"/>
  </actuator>
</mujoco>

<!-- A 62 kg six-joint industrial arm with 1.4 m of reach. Its drives cancel gravity, so none acts here. -->
<mujoco model="six">
  <compiler angle="radian"/>
  <option gravity="0 0 0"/>
  <default><geom type="capsule"/></default>
  <worldbody>
    <body pos="0 0 0.1">
      <joint name="pan" axis="0 0 1" range="-3.1 3.1" armature="4" damping="8" frictionloss="9" actuatorfrcrange="-400 400"/>
      <geom fromto="0 0 0 0 0 0.15" size="0.11" mass="16"/>
      <body pos="0 0.16 0.15">
        <joint name="lift" axis="0 1 0" range="-3.1 0.2" armature="4" damping="8" frictionloss="9" actuatorfrcrange="-400 400"/>
        <geom fromto="0 0 0 0.65 0 0" size="0.09" mass="24"/>
        <body pos="0.65 -0.13 0">
          <joint name="elbow" axis="0 1 0" range="-2.8 2.8" armature="2.5" damping="4" frictionloss="5" actuatorfrcrange="-240 240"/>
          <geom fromto="0 0 0 0.58 0 0" size="0.07" mass="12"/>
          <body pos="0.58 0 0">
            <joint name="wrist_1" axis="0 1 0" range="-3.1 3.1" armature="0.6" damping="1.2" frictionloss="2" actuatorfrcrange="-55 55"/>
            <geom fromto="0 0 0 0 0.14 0" size="0.06" mass="4"/>
            <body pos="0 0.14 0">
              <joint name="wrist_2" axis="0 0 1" range="-3.1 3.1" armature="0.6" damping="1.2" frictionloss="2" actuatorfrcrange="-55 55"/>
              <geom fromto="0 0 0 0 0 -0.13" size="0.06" mass="4"/>
              <body pos="0 0 -0.13">
                <joint name="wrist_3" axis="0 1 0" range="-3.1 3.1" armature="0.4" damping="0.8" frictionloss="1.5" actuatorfrcrange="-40 40"/>
                <geom fromto="0 0 0 0.02 0.12 0" size="0.05" mass="2"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <keyframe><key name="home" qpos="0 -1.2 1.4 -0.6 0.8 0"/></keyframe>
  <custom><numeric name="payload_kg" data="8"/></custom>
</mujoco>

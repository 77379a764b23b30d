<!-- A 1.6 kg two-joint arm that swings in a vertical plane, as on a laboratory bench. -->
<mujoco model="two">
  <compiler angle="radian"/>
  <default><geom type="capsule"/></default>
  <worldbody>
    <body pos="0 0 0.6">
      <joint name="shoulder" axis="0 1 0" range="-1.6 1.6" armature="0.03" damping="0.05" frictionloss="0.12" actuatorfrcrange="-18 18"/>
      <geom fromto="0 0 0 0.3 0 0" size="0.025" mass="1"/>
      <body pos="0.3 0 0">
        <joint name="elbow" axis="0 1 0" range="-2.4 1" armature="0.02" damping="0.03" frictionloss="0.06" actuatorfrcrange="-8 8"/>
        <geom fromto="0 0 0 0.25 0 0" size="0.02" mass="0.6"/>
      </body>
    </body>
  </worldbody>
  <keyframe><key name="home" qpos="0.2 -0.8"/></keyframe>
  <custom><numeric name="payload_kg" data="0.25"/></custom>
</mujoco>

<!-- A 22 kg seven-joint arm with 0.95 m of reach, in the class of collaborative robots. -->
<mujoco model="seven">
  <compiler angle="radian"/>
  <default><geom type="capsule"/></default>
  <worldbody>
    <body pos="0 0 0.15">
      <joint name="base" axis="0 0 1" range="-2.9 2.9" armature="1.2" damping="1.0" frictionloss="1.5" actuatorfrcrange="-150 150"/>
      <geom fromto="0 0 0 0 0 0.18" size="0.07" mass="4.5"/>
      <body pos="0 0 0.18">
        <joint name="shoulder" axis="0 1 0" range="-1.8 1.8" armature="1.2" damping="1.0" frictionloss="1.5" actuatorfrcrange="-180 180"/>
        <geom fromto="0 0 0 0 0.02 0.2" size="0.065" mass="4.5"/>
        <body pos="0 0 0.2">
          <joint name="upper_roll" axis="0 0 1" range="-2.9 2.9" armature="1.0" damping="0.8" frictionloss="1.0" actuatorfrcrange="-100 100"/>
          <geom fromto="0 0 0 0.03 0 0.2" size="0.06" mass="3.5"/>
          <body pos="0.03 0 0.2">
            <joint name="elbow" axis="0 1 0" range="-0.2 2.8" armature="1.0" damping="0.8" frictionloss="1.0" actuatorfrcrange="-100 100"/>
            <geom fromto="0 0 0 -0.03 -0.02 0.2" size="0.055" mass="3.5"/>
            <body pos="-0.03 0 0.2">
              <joint name="forearm_roll" axis="0 0 1" range="-2.9 2.9" armature="0.2" damping="0.4" frictionloss="0.5" actuatorfrcrange="-40 40"/>
              <geom fromto="0 0 0 0 0.02 0.2" size="0.05" mass="3"/>
              <body pos="0 0 0.2">
                <joint name="wrist" axis="0 1 0" range="-2 2" armature="0.2" damping="0.4" frictionloss="0.5" actuatorfrcrange="-40 40"/>
                <geom fromto="0 0 0 0 0 0.08" size="0.045" mass="2"/>
                <body pos="0 0 0.08">
                  <joint name="flange" axis="0 0 1" range="-2.9 2.9" armature="0.12" damping="0.2" frictionloss="0.3" actuatorfrcrange="-20 20"/>
                  <geom fromto="0 0 0 0.02 0 0.07" size="0.04" mass="1"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <keyframe><key name="home" qpos="0 0.4 0 1.3 0 0.6 0"/></keyframe>
  <custom><numeric name="payload_kg" data="3"/></custom>
</mujoco>

<!-- A one-legged hopper with a springy ankle and a tail for balance, confined to the x-z plane. -->
<mujoco model="kangaroo">
  <compiler angle="degree"/>
  <option timestep="0.01"/>

  <default>
    <joint axis="0 1 0" limited="true" armature="0.05" damping="1.5"/>
    <geom type="capsule" contype="1" conaffinity="0" density="800" friction="1.2" rgba="0.75 0.5 0.3 1"/>
    <motor ctrllimited="true" ctrlrange="-1 1"/>
    <default class="free">
      <joint limited="false" armature="0" damping="0"/>
    </default>
  </default>

  <worldbody>
    <light pos="0 -2 4" dir="0 0.5 -1" directional="true"/>
    <geom name="ground" type="plane" size="100 2 0.1" conaffinity="1" rgba="0.5 0.6 0.5 1"/>
    <body name="trunk" pos="0 0 0.6">
      <camera name="side" mode="trackcom" pos="0 -3 0" xyaxes="1 0 0 0 0 1"/>
      <joint name="forward" class="free" type="slide" axis="1 0 0"/>
      <joint name="height" class="free" type="slide" axis="0 0 1" ref="0.6"/>
      <joint name="pitch" class="free"/>
      <geom fromto="-0.08 0 0 0.25 0 0.12" size="0.08"/>
      <body name="tail" pos="-0.12 0 0">
        <joint name="tail" range="-50 50" stiffness="15"/>
        <geom fromto="0 0 0 -0.5 0 0" size="0.035"/>
      </body>
      <body name="thigh">
        <joint name="hip" range="-60 60" stiffness="40"/>
        <geom fromto="0 0 0 0.14 0 -0.24" size="0.045"/>
        <body name="shin" pos="0.14 0 -0.24">
          <joint name="knee" range="-50 60" stiffness="60"/>
          <geom fromto="0 0 0 -0.2 0 -0.32" size="0.03"/>
          <body name="foot" pos="-0.2 0 -0.32">
            <joint name="ankle" range="-45 60" stiffness="60"/>
            <geom fromto="-0.04 0 0 0.26 0 0" size="0.03"/>
            <site name="sole" type="box" pos="0.11 0 -0.02" size="0.2 0.05 0.04" rgba="0 0 0 0"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="tail" joint="tail" gear="20"/>
    <motor name="hip" joint="hip" gear="60"/>
    <motor name="knee" joint="knee" gear="60"/>
    <motor name="ankle" joint="ankle" gear="50"/>
  </actuator>

  <sensor>
    <touch name="sole" site="sole"/>
  </sensor>
</mujoco>

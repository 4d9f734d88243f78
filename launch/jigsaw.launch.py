"""Start the node with the rest of a ROS 2 robot.

ros2 launch launch/jigsaw.launch.py config:=launch/webcam.toml
"""

from launch.actions import DeclareLaunchArgument, ExecuteProcess
from launch.substitutions import LaunchConfiguration

from launch import LaunchDescription


def generate_launch_description():
    command = [LaunchConfiguration("jigsaw"), "run", "--config", LaunchConfiguration("config")]
    return LaunchDescription(
        [
            DeclareLaunchArgument("config", description="the node's TOML settings"),
            DeclareLaunchArgument("jigsaw", default_value="jigsaw", description="the program"),
            # Not launch_ros's Node, which would append arguments that only ROS programs know.
            ExecuteProcess(cmd=command, output="screen", respawn=True, respawn_delay=5.0),
        ]
    )

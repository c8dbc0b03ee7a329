"""What belongs to the recording and must not show in a measure: the lens, the camera, and copied frames."""

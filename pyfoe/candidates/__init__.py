"""From a scene and a camera to the candidate colours of each pixel."""

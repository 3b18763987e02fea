"""OpenGL 4.3 with no display, through moderngl and EGL."""

from reducelab.backends.record import Backend

BACKEND = Backend(
    "opengl",
    packages=("moderngl", "glcontext"),
    variables=("__EGL_", "__GL_", "GALLIUM_", "LIBGL_", "LP_", "MESA_"),
)

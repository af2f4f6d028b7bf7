c = get_config()  # noqa: F821

c.CourseDirectory.course_id = 'kernels'
c.CourseDirectory.root = str(__import__("pathlib").Path(__file__).resolve().parent)

# Makes `nbgrader autograde` and the formgrader's button grade as `tilewise class grade` does.
from tilewise.classroom.nbgrader_hooks import configure  # noqa: E402

configure(c, sandbox=True)

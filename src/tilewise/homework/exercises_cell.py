# @title Load this homework's exercises
def load_exercises(packed: str) -> None:
    """Unpacks the statements and test cases below, which are a zip file, where the judge will find them."""
    import base64
    import io
    import os
    import tempfile
    import zipfile

    folder = tempfile.mkdtemp(prefix="tilewise-homework-")
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(packed))) as archive:
        archive.extractall(folder)
    os.environ["TILEWISE_EXERCISES"] = folder

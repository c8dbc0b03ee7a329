import pytest

from hmstore import privacy

LABELS = [
    *["/ba/", "/ba/ vs /da/", "/ba/-/da/", "/ba/da/", "yes/no/maybe", "N/A", "12/03/2021", "1.5", "m/s"],
    *["face widths/s^2", "pre.test", "still face", "lab_a/couple01"],
]
PATHS = [
    *["audio/first_last.wav", "first last.MP4", "/home/lab/Anna Smith", "D:\\lab\\a", "\\\\lab\\share"],
    *["~/videos", "../raw", "raw/anna.xyz", "videos/anna/visit1", "s3://bucket/key", "see /data/x now"],
]


@pytest.mark.parametrize("text", LABELS)
def test_a_label_is_no_path_and_stays_in_a_message(text):
    message = f'In {text}, they moved more than in "{text}" ({text}).'
    assert privacy.private_texts([text]) == {}
    assert privacy.pathless(message) == message


@pytest.mark.parametrize("text", PATHS)
def test_a_path_is_known_in_any_form(text):
    assert privacy.private_texts([text]) == {text: privacy.PATHS}


@pytest.mark.parametrize("path", ["/home/my lab/Anna Smith.mp4", '"my videos/Anna Smith.mp4"', "a/Anna.wav"])
def test_no_half_of_a_path_stays_in_a_message(path):
    assert privacy.pathless(f"The file {path} is lost.").replace('"', "") == "The file [path] is lost."


def test_a_phrase_that_recurs_is_a_label():
    condition, note = "free play with the mother", "Anna came late and cried"
    assert privacy.private_texts([condition, note, condition, "a@b.org"]).keys() == {note, "a@b.org"}


def test_a_columns_name_may_tell_what_it_holds():
    names = ["Notes", "child_name", "audio_file", "home_address", "task_name", "profile", "file_type", "_"]
    assert [name for name in names if privacy.private_name(name)] == names[:4]

import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from axis_jax import AxisError, configs
from axis_jax.tabletop import suite, supervisor, things
from axis_jax.tabletop.catalogue import ITEMS
from axis_jax.tabletop.instructions import EXAMPLES, parse_instruction
from axis_jax.tabletop.items import COLOURS
from axis_jax.tabletop.task import Placement, read_task
from axis_jax.tabletop.taskgen import new_task
from axis_jax.workflows import pictures

pytestmark = pytest.mark.quick


def goal_of(instruction, **options):
    task, _ = new_task(instruction, **options)
    return ", ".join(
        " ".join(["not"] * (not true) + [atom.predicate, *atom.arguments]) for atom, true in task.goal.literals()
    )


@pytest.mark.parametrize(
    ("instruction", "goal"),
    [
        ("Pick up the toy car on the table.", "raised toy_car_1"),
        ("  PLEASE put the Apple\u00a0into the bowl!\r\n", "inside apple_1 bowl_1"),
        ("pick up the orange and put it in the orange bowl", "inside orange_1 bowl_1"),
        ("put the apple in the bowl and the pear on the plate", "inside apple_1 bowl_1, ontop pear_1 plate_1"),
        ("put two lemons in the basket", "inside lemon_1 basket_1, inside lemon_2 basket_1"),
        ("put two mice in the bin", "inside mouse_1 bin_1, inside mouse_2 bin_1"),
        ("move the cup to the coaster", "ontop cup_1 coaster_1"),
        ("place the fork to the left of the plate", "leftof fork_1 plate_1"),
        ("stack the die on the brick on the book", "ontop brick_1 book_1, ontop die_1 brick_1"),
        ("put the die on the block, then put the block on the book", "ontop block_1 book_1, ontop die_1 block_1"),
        ("take the egg out of the pan and put it on the table", "ontop egg_1 table"),
        ("slide the book onto the mat", "ontop book_1 mat_1, not lifted book_1"),
        ("sweep the die onto the mat with the brush", "ontop die_1 mat_1, not touched die_1, lifted brush_1"),
        ("open the door of the safe", "open door"),
        ("Could you pull the drawer open and put the apple inside?", "open drawer, inside apple_1 drawer"),
        (
            "open both drawers and close them",
            "opened top_drawer, closed top_drawer, opened bottom_drawer, closed bottom_drawer",
        ),
        (
            "put the mug in the top drawer and the die in the bottom drawer and shut them",
            "inside mug_1 top_drawer, inside die_1 bottom_drawer, closed top_drawer, closed bottom_drawer",
        ),
        ("pick up the apple and the pear and put them in the bin", "inside apple_1 bin_1, inside pear_1 bin_1"),
        (
            "open the drawer, take the egg out and push the drawer shut",
            "ontop egg_1 table, opened drawer, closed drawer",
        ),
        ("take the apple out of the bowl and put the lemon in it", "ontop apple_1 table, inside lemon_1 bowl_1"),
        ("move the apple to the bowl", "inside apple_1 bowl_1"),
        ("put the orange and blue blocks in the bin", "inside block_1 bin_1, inside block_2 bin_1"),
        ("stack the red, green and blue blocks", "ontop block_1 block_2, ontop block_3 block_1"),
        ("stack a block on another block", "ontop block_1 block_2"),
        ("stack the die and the can on the book", "ontop die_1 book_1, ontop can_1 die_1"),
        ("align the fork and the knife", "aligned fork_1 knife_1"),
        (
            "grab the brush and push the die onto the mat with it",
            "ontop die_1 mat_1, not touched die_1, lifted brush_1",
        ),
        ("open the drawer and close it", "opened drawer, closed drawer"),
        (
            "open the top drawer, put the pen in it and shut the drawer",
            "inside pen_1 top_drawer, opened top_drawer, closed top_drawer",
        ),
    ],
)
def test_an_instruction_becomes_its_goal(instruction, goal):
    assert goal_of(instruction) == goal


@pytest.mark.parametrize(
    ("instruction", "message"),
    [
        ("put the red mugg in the top drawer", "'mugg' is not understood. Near ones: .*mug"),
        ("do not pick up the mug", "'do' is not understood"),
        ("put the mug under the plate", "'under' is not understood"),
        ("put the small mug on the plate", "'small' is not understood"),
        ("put the mug in the middle drawer", "'middle' is not understood"),
        ("put the mug", "'put the mug' is not a step"),
        ("pick up the mug or the cup", "'or' is not understood"),
        ("pick up the mug the cup", "is not a step"),
        ("", "is not a step"),
        ("close it", "does not say what 'it' is"),
        ("open the cabinet", "Say which drawer"),
        ("close the drawer and put the apple in it", "shut before it is reached into"),
        ("pick up the book and put the die on it", "One hand cannot hold the book"),
        ("empty the bowl into the pot", "Use the cup or the mug"),
        ("put the spoon in the mug", "does not fit in the mug. It fits in: pot"),
        ("open the mug", "Only a drawer or a door"),
        ("pick up the toolbox", "cannot pick up the toolbox"),
        ("pick up the mug and the cup", "One hand cannot hold"),
        ("put the apple in the book", "The book cannot hold things"),
        ("put the apple on the bowl", "no flat top.*Say 'in'"),
        ("put the book in the mug", "does not fit"),
        ("put the bottle in the top drawer", "does not fit"),
        ("put the mug on the table", "already there"),
        ("stack the block on the block", "twice in one step"),
        ("put the apple in the bowl and put it on the plate", "moves apple_1 twice"),
        ("put the die on the block and the block on the die", "goes in a circle"),
        ("put the mug in the safe and open the microwave", "one piece of furniture"),
        ("pour the apples into the bowl", "cannot be poured"),
        ("align the apple with the ruler", "no direction"),
        ("use the apple to push the die onto the mat", "no head to push with"),
        ("put four dice and four eggs in the bin", "more than the 8 objects"),
        ("pick up the mug and " * 50, "over the limit of 400"),
    ],
)
def test_what_cannot_be_built_is_refused_with_its_cause(instruction, message):
    with pytest.raises(AxisError, match=message):
        new_task(instruction)


WORDS = sorted({word for example in EXAMPLES for word in example.replace(",", " ,").split()})


@given(st.sampled_from(EXAMPLES), st.data())
def test_a_garbled_instruction_is_refused_or_keeps_every_object_that_it_names(example, data):
    words = example.split()
    words[data.draw(st.integers(0, len(words) - 1))] = data.draw(
        st.sampled_from([*WORDS, *ITEMS, *COLOURS]) | st.text(max_size=4)
    )
    try:
        steps, (task, _) = parse_instruction(" ".join(words)), new_task(" ".join(words), 1)
    except AxisError:
        return
    there = {(spec.item, colour) for spec in task.objects.values() for colour in (spec.colour, None)}
    for phrase in (phrase for step in steps for phrase in (step.subject, step.target, step.source, step.tool)):
        assert phrase is None or phrase.noun not in ITEMS or (phrase.noun, phrase.colour) in there


def test_a_fruit_is_one_fruit():
    assert [goal_of(f"put {words} in the basket").count("inside") for words in ("a fruit", "the fruit")] == [1, 2]


def test_difficulty_adds_clutter_and_tightens_the_checker():
    tasks = [new_task("put the red block next to the duck", difficulty)[0] for difficulty in range(1, 6)]
    assert [len(task.objects) for task in tasks] == [2, 3, 4, 5, 6]
    assert (np.diff([task.checker.tolerances.gap for task in tasks]) < 0).all()
    assert [spec.item for spec in tasks[-1].objects.values()].count("block") == 1
    with pytest.raises(AxisError, match="could mean either"):
        new_task("pick up the block", bystanders=["blue block"])


@pytest.mark.parametrize(
    ("instruction", "edit", "flaw"),
    [
        ("put the apple in the bowl", {"apple_1": Placement(0.9, 0.5)}, "apple_1 is unreachable"),
        (
            "put the apple in the bowl",
            {"apple_1": Placement(0.5, 0.06), "bowl_1": Placement(0.5, 0.16)},
            "bowl_1 is overlapping",
        ),
        ("put the apple in the bowl", {"apple_1": Placement(0, 0, 0, "bowl_1")}, "apple_1 is already solved"),
        ("take the die off the block", {"die_1": Placement(0.03, 0, 0, "block_1")}, "die_1 is unstable"),
    ],
)
def test_the_supervisor_repairs(axis, tmp_path, instruction, edit, flaw):
    task, _ = new_task(instruction, 1)
    (broken := tmp_path / "broken.json").write_text(json.dumps(replace(task, layout=task.layout | edit).record()))
    with pytest.raises(AxisError, match=flaw):
        suite.load_task(broken)
    assert flaw in axis("task", "repair", broken, "--out", tmp_path / "mended.json").out
    mended = suite.load_task(tmp_path / "mended.json")
    assert not supervisor.flaws(mended)
    assert (mended.objects, mended.checker) == (task.objects, task.checker)


def test_the_commands_make_and_draw_a_task(axis, tmp_path):
    words = ["task", "new", "put the red mug in the top drawer", "--difficulty", "3", "--out", str(tmp_path / "t.json")]
    script = "import sys; from axis_jax.cli.main import main; sys.exit(main(sys.argv[1:]) or 'jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, *words], check=True)
    task = read_task(tmp_path / "t.json")
    assert task == new_task(words[2], 3)[0]
    assert (task.objects["mug_1"].colour, task.scene.fixture, task.scene.opened) == (
        "red",
        "cabinet",
        {"top_drawer": 0},
    )
    assert "holds something else" in axis(*words[:2], "pick up the mug", *words[3:], code=1).err

    axis("task", "show", tmp_path / "t.json", "--out", tmp_path / "t.png")
    red, green, blue = np.asarray(Image.open(tmp_path / "t.png"), int)[:, :512].T
    assert 200 < ((red > 3 * green) & (red > 3 * blue) & (red > 90)).sum() < 5000


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "Upgrade"),
        ('"item": "apple"', '"item": "aple"', "no item 'aple'"),
        ("(inside apple_1", "(insde apple_1", r":1:\d+: There is no predicate 'insde'. Did you mean inside"),
        ('"name": "put', '"name": "../put', "name: String should match"),
        ("(inside apple_1 bowl_1)", "(inside bowl_1 apple_1)", "bowl_1 cannot go in apple_1"),
        ("(inside apple_1 bowl_1)", "(open bowl_1)", "not a drawer or a door"),
        ('"item": "apple"', '"item": "plate"', "too wide for the hand"),
        ('"support": "table"', '"support": "floor"', "no support 'floor'"),
        ("(inside apple_1 bowl_1)", "(inside bowl_1 bowl_1)", "bowl_1 is on both sides"),
        (" - bowl", " \u2013 bowl", "no thing in the scene '\u2013'"),
        ('"yaw": [^,]*', '"yaw": 90', "apple_1.yaw is 90.*in radians"),
        ('"yaw": [^,]*', '"yaw": 1e300', "in radians"),
        ('"seconds": 16.0', '"seconds": 0.01', "less than one step"),
        pytest.param("^", "[" * 100_000, "nested too deeply", id="nested"),
    ],
)
def test_a_badly_edited_file_names_the_cause(tmp_path, old, new, message):
    text = json.dumps(new_task("put the apple in the bowl", 1)[0].record())
    (tmp_path / "t.json").write_text(re.sub(old.replace("(", r"\(").replace(")", r"\)"), new, text))
    with pytest.raises(AxisError, match=rf"t\.json.*{message}"):
        suite.load_task(tmp_path / "t.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_task(tmp_path, encoding):
    task = suite.load_task("put-mug-in-top-drawer")
    (tmp_path / "t.json").write_text(json.dumps(task.record(), indent=4), encoding, newline="\r\n")
    assert suite.load_task(tmp_path / "t.json") == task


@given(st.data())
def test_a_file_with_any_value_changed_gives_a_sound_task_or_is_named(tmp_path_factory, data):
    section = record = suite.load_task("put-mug-in-top-drawer").record()
    *parents, field = data.draw(st.sampled_from(list(configs.flatten(record)))).split(".")
    for parent in parents:
        section = section[parent]
    section[field] = data.draw(st.sampled_from([None, "", [], "table", "top_drawer", "mug_1"]) | st.floats())
    (path := tmp_path_factory.getbasetemp() / "edited.json").write_text(json.dumps(record))
    try:
        task = suite.load_task(path)
    except AxisError as error:
        assert str(error).startswith(str(path))
    else:
        assert all(np.isfinite(part).all() for part in things.things_of(task)._replace(top=0))


def test_a_long_instruction_is_cut_short_in_a_caption():
    caption = pictures._captioned(Image.new("RGB", (256, 1), "white"), "lift it " * 10_000, 14)
    assert np.asarray(caption).min() < 200

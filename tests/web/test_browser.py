"""The pages in Chromium, against `axis web` in a process of its own. The last test kills it."""

import json

import httpx
import numpy as np
import pytest
from builders import losses
from playwright.sync_api import expect
from web.harness import TASK, open_task, pick_up, place, running, signed, upload, wait_until

from axis_jax import open_dataset
from axis_jax.data.attempts import find_attempts, read_attempt
from axis_jax.sim import fr3
from axis_jax.tabletop import playback
from axis_jax.web.scenes import robot_record

pytestmark = pytest.mark.quick
MARKUP = "<img src=x onerror=alert(1)>"
SMALL = {"width": 560, "height": 330}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def served(tmp_path_factory, scene, attempts):
    folder = tmp_path_factory.mktemp("served")
    (folder / "t.json").write_text(json.dumps(scene.record | {"name": "marked", "instruction": MARKUP}))
    with running(folder / "store", "--invite-only", "--tasks", TASK, folder / "t.json") as (process, link):
        yield process, link.partition("/join")[0], link, folder / "store"


@pytest.fixture
def context(browser, served):
    """An invited visitor. No page may throw, or ask anything of another host."""
    _, url, link, _ = served
    with browser.new_context(viewport=SMALL) as opened:
        faults = []
        opened.set_default_timeout(60_000)
        opened.on("weberror", lambda fault: faults.append(fault.error))
        opened.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        assert opened.request.get(link).ok
        yield opened
        assert not faults


def test_the_pages_ik_is_the_environments(context, served):
    random, (low, high) = np.random.default_rng(0), fr3.chain().limits.T
    previous = np.column_stack([random.uniform(low, high, (300, 7)), np.zeros(300)]).astype(np.float32)
    spread = np.geomspace(1e-3, 1, 300)[:, None]  # from a nudge to far beyond the speed limits
    poses = fr3.to_numbers(fr3.grip_pose(previous)) + spread * random.normal(size=(300, 6))
    actions = np.column_stack([poses, random.uniform(-0.5, 1.5, 300)]).astype(np.float32)
    page = context.new_page()
    page.goto(f"{served[1]}/static/licences.txt")
    script = """async ([robot, previous, actions]) => {
        const arm = new (await import("/static/kinematics.js")).Arm(robot);
        const closures = [arm.closure("power", 0), arm.closure("power", 1), arm.closure("wide", 0.5)];
        return [actions.map((action, n) => arm.targets(previous[n], action, 20)), closures];
    }"""
    found, closures = page.evaluate(script, [robot_record(), previous.tolist(), actions.tolist()])
    np.testing.assert_allclose(found, playback.targets_of(previous, actions), atol=1e-4)
    np.testing.assert_allclose(closures, [0, 1, fr3.closure_for(0.06)], atol=1e-6)


def test_names_and_instructions_stay_text_and_attempts_replay(context, served, attempts):
    _, url, _, store = served
    token = (store / "management.token").read_text()
    with httpx.Client(base_url=url, headers={"authorization": f"Bearer {token}"}, timeout=60) as client:
        marked = client.get("/api/tasks/marked").json()["task"]
        assert upload(client, signed(attempts[0], task=marked, contributor=MARKUP)).json()["verdict"] == "physical"
    page = context.new_page()
    page.goto(url)
    expect(page.locator(".card h3")).to_have_text(["Pick up the block", MARKUP])
    page.fill("#sentence", f"pick up {MARKUP}")
    page.click("#make")
    expect(page.locator("#refusal")).to_contain_text("img")
    page.locator(".card").first.scroll_into_view_if_needed()
    colours = "new Set(document.querySelector('.card canvas').getContext('2d').getImageData(0, 0, 420, 280).data).size"
    wait_until(lambda: page.evaluate(colours) > 100)
    assert page.locator("main img").count() == 0

    page.goto(f"{url}/join?token={token}")
    for part in ("tasks", "contributors", "attempts"):
        expect(page.locator(f"#{part}")).to_contain_text(MARKUP)
    expect(page.locator("#rejections")).to_contain_text("world that the server dealt")
    page.click("text=Replay")
    expect(page.locator("#played")).to_contain_text(f"/ {int(attempts[0].seconds)}.")
    assert page.locator("main img, dialog img").count() == 0


def test_the_stick_mouse_and_gamepad_move_the_target(context, served):
    page = context.new_page()
    page.add_init_script("window.pads = []; navigator.getGamepads = () => window.pads")
    open_task(page, served[1])
    home, shown = place(page), page.text_content("#place")

    def moves(axis, sign):
        wait_until(lambda: sign * (place(page) - home)[axis] > 0.01)

    def retry():
        page.keyboard.press("Backspace")
        expect(page.locator("#place")).to_have_text(shown)

    page.locator(".stick").first.hover(position={"x": 80, "y": 46})
    page.mouse.down()
    moves(1, 1)
    page.mouse.up()
    retry()
    box = page.locator("#canvas").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + 0.4 * box["height"]
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 30, y)
    moves(1, -1)
    page.mouse.up()
    retry()
    buttons = [{"pressed": False, "value": 0.7 * (number == 7)} for number in range(17)]
    page.evaluate("pad => window.pads.push(pad)", {"mapping": "standard", "axes": [0, 0, 0, 1], "buttons": buttons})
    moves(2, -1)
    expect(page.locator("#alpha")).to_have_value("0.7")


def test_key_presses_become_a_training_step_through_a_lost_tab_and_a_kill(context, served, scene, axis, tmp_path):
    process, url, _, store = served
    page = context.new_page()
    page.route("**/attempts/*", lambda route: route.abort())
    start = open_task(page, url, seed=0)
    page.fill("#name", "Ada")
    page.press("#name", "Enter")
    expect(page.locator("#name")).not_to_be_focused()
    pick_up(page, start)
    expect(page.locator("#result")).to_contain_text("You did it")
    expect(page.locator("#trouble")).to_contain_text("1 attempt will be sent")
    page.close()

    # The next tab finds the attempt. The first verdict is lost on its way back, so it is sent once more.
    page, verdicts = context.new_page(), []
    page.route("**/picture", lambda route: route.abort())
    page.route("**/attempts/*", lambda route: verdicts.append(route.fetch().json()) or route.abort(), times=1)
    page.goto(url)
    expect(page.locator("#earlier")).to_contain_text("was accepted")
    process.kill()
    process.wait()
    (path,) = find_attempts([store])
    attempt = read_attempt(path)
    assert [(one["id"], one["verdict"]) for one in verdicts] == [(attempt.header.id, "accepted")]
    assert (attempt.header.source, attempt.header.contributor) == ("operator", "Ada")
    assert list(attempt.header.markers) == ["raised block_1"]
    qpos, _ = playback.play(scene.physics, attempt.world, attempt.series["qpos"][0], attempt.series["targets"][:-1])
    # A grasp amplifies the two builds' last bits, so from there on it is the server's replay that vouches for them.
    closing = np.argmax(attempt.series["targets"][:, -1] != attempt.series["targets"][0, -1])
    assert closing > 20
    np.testing.assert_allclose(attempt.series["qpos"][:closing], qpos[:closing], atol=1e-4)

    assert "Kept 1 of 1" in axis("data", "clean", store, "--out", tmp_path / "clean").out
    axis(
        "data", "render", tmp_path / "clean", "--out", tmp_path / "set", "--size=32", "--no-shadows", "--min-attempts=1"
    )
    assert open_dataset(tmp_path / "set").extra(0)["attempt"] == attempt.header.id
    axis("train", "debug", "--data", tmp_path / "set", "--out", tmp_path / "run", "--config.steps=1")
    assert np.isfinite(losses(tmp_path / "run")[1])

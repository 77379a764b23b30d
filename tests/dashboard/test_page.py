"""The page in headless Chromium, used as a person would, against real servers."""

import re
import signal

import numpy as np
from numpy.testing import assert_array_equal
from playwright.sync_api import expect

from cmac_client import Client
from support.traffic import Plant, arm_spec, everywhere

LINE = {"inputs": [{"name": "x", "min": 0, "max": 1}], "outputs": [{"name": "y"}]}
BLUE = [0x17, 0x63, 0xC6]  # Of the feedforward and the learned function, in the light theme.
COUNT_PIXELS = """(canvas, color) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const matches = (at) => data[at + 3] > 100 && color.every((part, k) => Math.abs(data[at + k] - part) < 12);
  return data.filter((_, at) => at % 4 === 0 && matches(at)).length;
}"""


def button(page, label):
    return page.get_by_role("button", name=label, exact=True)


def figure(page, label):
    return page.locator(f"#figures dt:text-is('{label}') + dd")


def point_at(page, across, up=0.5):
    """Put the pointer on the slice, at these shares of its axes."""
    box = page.locator("#slice .u-over").bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"])
    return page.locator("#slice figcaption .quiet")


def test_a_model_is_seen_to_learn_then_frozen_and_rolled_back(page, server, client, name):
    client.create(name, arm_spec(2))
    page.goto(f"{server.url}/#{name}")
    expect(figure(page, "Samples")).to_have_text("0")
    plant, (probes, _) = Plant(2), everywhere(2, 20)

    def learn(stream, ticks):
        plant.run(stream.step, ticks)
        samples = client.save(name, "settled")["samples"]  # A save waits for all earlier ticks.
        expect(figure(page, "Samples")).to_have_text(f"{samples:,}")
        return samples, float(figure(page, "Residual").text_content().replace("−", "-"))

    with client.stream(name) as stream:
        early_samples, early_residual = learn(stream, 200)
        early = client.predict(name, probes)
        button(page, "Checkpoint…").click()
        page.get_by_label("Name").fill("early")
        button(page, "Save").click()
        expect(page.locator("#outcome")).to_contain_text(f"Saved early at {early_samples} samples")

        samples, residual = learn(stream, 5000)
        assert residual < early_residual / 2
        expect(page.locator("#joint-charts canvas")).to_have_count(2)
        assert page.locator("#joint-charts canvas").first.evaluate(COUNT_PIXELS, BLUE) > 100
        expect(page.get_by_text("where the robot has been")).to_be_visible()

        button(page, "Freeze").click()
        expect(page.locator("#mode")).to_have_text("frozen")
        assert learn(stream, 200)[0] == samples

        button(page, "Roll back…").click()
        page.get_by_role("radio", name="early").check()
        button(page, "Cancel").click()
        button(page, "Roll back…").click()
        page.get_by_role("radio", name="early").check()
        assert client.status(name)["samples"] == samples
        button(page, "Roll back").click()
        expect(figure(page, "Samples")).to_have_text(str(early_samples))
    assert_array_equal(client.predict(name, probes), early)
    assert all(re.match(rf"(http|ws)://127\.0\.0\.1:{server.port}/", address) for address in page.addresses)


def test_a_trip_is_explained_and_the_keyboard_resumes_only_on_purpose(page, server, client, name):
    client.create(name, arm_spec(1))
    with client.stream(name) as stream:
        Plant(1).run(lambda *tick: -stream.step(*tick), 1500)
    page.goto(f"{server.url}/#{name}")
    expect(figure(page, "Guard")).to_have_text("Tripped")
    expect(page.locator("#notices")).to_contain_text(client.status(name)["reason"])
    expect(page.locator("#joint-charts canvas")).to_be_visible()  # From before the page was opened.

    for _ in range(len(client.models()) + 10):
        if page.evaluate("document.activeElement.id") != "resume":
            page.keyboard.press("Tab")
    for keys, mode in ((["Enter"], "tripped"), (["Escape"], "tripped"), (["Tab", "Enter"], "learning")):
        expect(button(page, "Resume").first).to_be_enabled()
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("act on the robot")
        assert client.status(name)["mode"] == "tripped"
        for key in keys:
            page.keyboard.press(key)
        expect(page.get_by_role("dialog")).to_be_hidden()
        expect(page.locator("#mode")).to_have_text(mode)


def test_slices_read_true_and_names_stay_text_in_both_themes(page, server, client, name):
    marked_up = ["<img src=x onerror=alert(1)>", "</select><b id=bold>y", "&amp; <script>z</script>"]
    inputs = [{"name": each, "min": 0, "max": 4} for each in marked_up[:2]]
    client.create(
        name, {"inputs": inputs, "outputs": [{"name": marked_up[2]}], "terms": [{"times": marked_up[:2]}]}
    )
    x = np.random.default_rng(0).uniform(0, 4, (500, 2))
    client.update(name, x, x @ [[1], [10]])
    page.goto(f"{server.url}/#{name}")
    expect(page.locator("#slice-x option")).to_have_text(marked_up[:2])
    expect(page.locator("#slice figcaption b")).to_have_text(marked_up[2])
    expect(point_at(page, 0.25, 0.75)).to_have_text(re.compile(r"^31 ± \S+ at 1, 3$"))

    page.locator("#slice-y").select_option(label="nothing else")
    page.get_by_text("The other inputs are held").click()
    page.get_by_role("spinbutton", name=marked_up[1]).fill("4")
    page.keyboard.press("Enter")
    expect(point_at(page, 0.5)).to_have_text(re.compile(r"^42 ± \S+ at 2$"))
    expect(page.locator("main img, main script, #bold")).to_have_count(0)

    canvas = page.locator("#slice canvas")
    assert canvas.evaluate(COUNT_PIXELS, BLUE) > 100
    page.get_by_label("Theme").select_option("dark")
    expect(page.locator("html")).to_have_css("background-color", "rgb(16, 19, 23)")
    assert canvas.evaluate(COUNT_PIXELS, BLUE) == 0

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    client.delete(name)
    expect(page.locator("#missing")).to_contain_text("has been deleted")
    expect(button(page, "Freeze")).to_be_disabled()


def test_tokens_give_their_roles_and_a_lost_server_is_reported(page, start_server):
    server = start_server("--token", "secret/admin+?>", "--read-token", "secret-read", "--log-level", "debug")

    def sign_in(token):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")

    page.goto(server.url)
    sign_in("secret-wrong")
    expect(page.get_by_text("does not know this token")).to_be_visible()
    sign_in("secret-read")
    expect(page.get_by_text("No models yet")).to_be_visible()
    with Client(server.url, "secret/admin+?>") as admin:
        admin.create("line", LINE)
    expect(page.locator("#mode")).to_have_text("learning")
    expect(button(page, "Freeze")).to_be_disabled()
    button(page, "Sign out (read)").click()
    sign_in("secret/admin+?>")
    button(page, "Freeze").click()
    expect(page.locator("#mode")).to_have_text("frozen")
    assert not page.faults

    server.process.send_signal(signal.SIGSTOP)  # As with a pulled cable, the socket stays open.
    expect(page.get_by_text("No connection to the server")).to_be_visible()
    expect(button(page, "Resume")).to_be_disabled()
    server.process.send_signal(signal.SIGCONT)
    button(page, "Resume").click()
    expect(page.locator("#mode")).to_have_text("learning")
    expect(page.get_by_text("No connection to the server")).to_be_hidden()
    assert "secret" not in " ".join([*page.addresses, page.url, server.log()])
    assert page.evaluate("localStorage.length + document.cookie.length") == 0

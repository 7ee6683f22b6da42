"""From an empty folder to an alarm and its reason, with a real broker and no line of code."""

import json

from playwright.sync_api import expect

from tests.servers.process import until

HOSTILE = "<img src=x onerror=alert(1)>"


def reading(celsius, note="fine"):
    return json.dumps({"celsius": celsius, "note": note})


def test_an_alarm_is_drawn_mended_deployed_raised_and_explained(open_project, mosquitto):
    fridges = mosquitto.client()
    fridges.publish("fridges/dairy", [reading(3.5, HOSTILE)], retain=True)
    sirens = mosquitto.client("sirens/#")
    bench = open_project({})
    page = bench.page

    page.get_by_role("button", name="An empty flow").click()
    bench.drop("MQTT in", 130, 150)
    expect(bench.node("mqtt_in")).to_contain_text("not filled in")
    bench.field("Address").fill(mosquitto.url("fridges/{fridge}"))
    bench.press("Look at samples")
    expect(bench.dialog.get_by_role("cell", name=HOSTILE)).to_be_visible()
    bench.press("Use these columns")

    bench.drop("Alarm", 410, 150)
    bench.wire("mqtt_in", "alarm")
    expect(page.locator(".wire-label")).to_contain_text("celsius")
    bench.press("Write a formula")
    bench.field("Raise when").fill("celcius > 8")
    expect(bench.node("alarm")).to_contain_text("no column celcius; did you mean celsius?")
    bench.press("Deploy")
    expect(bench.dialog).to_contain_text("cannot be deployed")
    expect(bench.dialog.get_by_role("button", name="Deploy now")).to_be_disabled()
    bench.dialog.get_by_role("link", name="celcius").click()

    bench.press("Choose from lists")
    bench.field("Raise when: column").select_option("celsius")
    bench.field("For each").select_option("fridge")
    bench.drop("MQTT out", 690, 150)
    bench.wire("alarm.raised", "mqtt_out")
    bench.field("Address").fill(mosquitto.url("sirens/{fridge}"))
    expect(page.locator(".node-mistake")).to_have_count(0)

    bench.deploy()
    expect(page.get_by_label("The run")).to_have_text("Running · version 1")
    until(lambda: bench.served.get("status")["inputs"][0]["connected"])
    fridges.publish("fridges/dairy", [reading(4), "not JSON", reading(11.25)])
    assert sirens.wait_for(1)[0].topic == "sirens/dairy"
    expect(bench.node("mqtt_in").locator(".activity")).to_contain_text("1 failed")

    page.get_by_role("link", name="1 alarm").click()
    page.get_by_role("row", name="dairy").get_by_role("button", name="Why").first.click()
    expect(bench.dialog).to_contain_text("celsius")
    expect(bench.dialog).to_contain_text("11.25")

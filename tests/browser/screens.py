"""A computer's live screen, as a person sees and uses it."""

from playwright.sync_api import expect

from tests.product import until

PIXEL = """([x, y]) => {
  const canvas = document.querySelector("live-screen canvas");
  const pixel = canvas?.width > x ? canvas.getContext("2d").getImageData(x, y, 1, 1).data : [];
  return [...pixel].slice(0, 3).map((value) => Math.round(value / 255)).join("");
}"""
BLUE, GREEN, WHITE = "001", "010", "111"


def expect_colour(page, colour, at=(1100, 600)):
    until(lambda: page.evaluate(PIXEL, at) == colour, f"the colour {colour}")


def click_screen(page, x, y):
    box = page.locator("live-screen canvas").bounding_box()
    page.mouse.click(box["x"] + x * box["width"] / 1280, box["y"] + y * box["height"] / 800)


def take_over(page):
    page.get_by_role("button", name="Take over").click()
    expect(page.locator("live-screen.controlling")).to_be_visible()

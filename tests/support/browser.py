"""Headless Chromium, driven through what a user sees."""

import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Browser:
    def __init__(self, folder):
        self.downloads = folder / "downloads"
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in [*FLAGS, f"--user-data-dir={folder / 'profile'}"]:
            options.add_argument(flag)
        if os.geteuid() == 0:  # Chromium's sandbox refuses root
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        self.driver.execute_cdp_cmd(
            "Page.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(self.downloads)}
        )
        self.resize(1280, 900)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def until(self, condition):
        return WebDriverWait(self.driver, 60, 0.05, [StaleElementReferenceException]).until(lambda _: condition())

    def find(self, selector, text=""):
        """Waits for a visible element that holds the text."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .find((node) => node.checkVisibility() && node.textContent.includes(arguments[1]))"""
        return self.until(lambda: self.run(script, selector, text))

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def tab_to(self, node):
        """Moves the focus with the keyboard alone."""
        for _ in range(60):
            if self.driver.switch_to.active_element == node:
                return
            self.press(webdriver.Keys.TAB)
        raise AssertionError("The keyboard does not reach it.")

    def plot(self, selector):
        """Waits for a plot to be drawn, and returns its address."""
        image = self.find(f"{selector} .stage[aria-busy=false] img")
        self.until(lambda: image.get_property("naturalWidth"))
        return image.get_property("src")

    def downloaded(self, name):
        self.until(lambda: (self.downloads / name).exists() and (self.downloads / name).stat().st_size)
        return (self.downloads / name).read_bytes()

    def complaints(self):
        """What has reached the console, but for the statuses of refused requests."""
        return [entry for entry in self.driver.get_log("browser") if entry["source"] != "network"]

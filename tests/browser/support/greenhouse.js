/** Flips the example page's switch, waits for the device to report the new state, and gives it. */
export async function flipFan(page) {
  const fanSwitch = page.getByRole("switch", { name: "Fan", disabled: false });
  const word = (await fanSwitch.isChecked()) ? "off" : "on";
  await fanSwitch.click();
  for (const id of ["#wanted", "#reported"]) {
    await page.locator(id).getByText(word, { exact: true }).waitFor();
  }
  return word;
}

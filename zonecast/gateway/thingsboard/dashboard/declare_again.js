// A form saves only what has changed, and an ended vacancy is declared again by saving it unchanged.
function declareAgain({ attributeService, dialogs }, device, tell) {
  attributeService.getEntityAttributes(device, "SHARED_SCOPE", ["vacant"]).subscribe(([vacant]) => {
    if (!vacant) return tell("This zone has no vacancy of its own here. Enter one in the form.");
    dialogs.confirm("Declare the vacancy again?", "Make sure that nobody is there.").subscribe((isSure) => {
      if (!isSure) return;
      const again = [{ key: "vacant", value: vacant.value }];
      attributeService.saveEntityAttributes(device, "SHARED_SCOPE", again).subscribe(() => tell("Saved again."));
    });
  });
}

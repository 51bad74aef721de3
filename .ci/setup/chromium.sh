# The browser in which tests/report opens the HTML report.
if ! command -v chromium >/dev/null; then
  .ci/apt-install chromium fonts-dejavu-core
fi

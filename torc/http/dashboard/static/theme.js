// Sets the theme. As a classic script it runs before the first paint, so nothing flashes.
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const apply = () => {
    document.documentElement.dataset.theme = localStorage.getItem("theme") ?? systemTheme();
  };

  system.addEventListener("change", apply);
  addEventListener("switch-theme", () => {
    const next = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    if (next === systemTheme()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", next);
    apply();
  });
  apply();
}

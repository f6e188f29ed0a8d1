for (const film of document.querySelectorAll(".film")) {
  const frames = JSON.parse(film.querySelector("script").textContent);
  const [image, button, slider, label] = ["image:not(.relief)", "button", "input", "output"].map((tag) => film.querySelector(tag));
  let timer = null;
  const show = () => {
    const [time, picture] = frames[slider.value];
    label.textContent = time;
    image.setAttribute("href", "data:image/png;base64," + picture);
  };
  const step = () => {
    slider.value = (Number(slider.value) + 1) % frames.length;
    show();
  };
  const play = (on) => {
    clearInterval(timer);
    timer = on ? setInterval(step, 150) : null;
    button.textContent = on ? "Pause" : "Play";
  };
  slider.oninput = () => (play(false), show());
  button.onclick = () => play(!timer);
}

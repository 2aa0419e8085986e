const branches = document.querySelectorAll(".tree details");
document.getElementById("open").onclick = () => branches.forEach((each) => (each.open ||= "inside" in each.dataset));
document.getElementById("close").onclick = () => branches.forEach((each, place) => (each.open = place === 0));

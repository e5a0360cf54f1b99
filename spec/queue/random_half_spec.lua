require("spec.queue.programs").describe("Half", 2, 50)

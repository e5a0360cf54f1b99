require("spec.queue.programs").describe("Float", 3, 50)

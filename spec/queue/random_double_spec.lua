require("spec.queue.programs").describe("Double", 40, 20)

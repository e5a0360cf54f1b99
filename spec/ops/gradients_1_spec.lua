require("spec.cases").describe("gradients", 1, 4)

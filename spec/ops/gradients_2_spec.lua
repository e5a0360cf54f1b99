require("spec.cases").describe("gradients", 2, 4)

require("spec.cases").describe("gradients", 4, 4)

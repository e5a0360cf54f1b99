require("spec.cases").describe("gradients", 3, 4)

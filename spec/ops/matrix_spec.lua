require("spec.cases").describe("matrix")

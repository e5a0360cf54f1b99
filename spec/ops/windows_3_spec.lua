require("spec.cases").describe("windows", 3, 3)

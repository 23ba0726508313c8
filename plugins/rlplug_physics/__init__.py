"""Problems from physics: the Ising model, a swimmer in turbulence, and fluid tasks."""

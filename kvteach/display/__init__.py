"""What a notebook shows: tables, formulas, figures and calculators."""

"""What any streaming model needs: clocks, scaling, outliers, regression, neighbours and bands."""

! Each call of the module rma_mpix, around a ring. It prints "ok".
program notified
  use mpi_f08
  use rma_mpix
  implicit none
  integer, asynchronous, volatile :: cells(0:15)
  integer, asynchronous :: sent(2), got(2, 4), old(2), five
  integer :: rank, ranks, next, previous, count, code, i
  integer(MPI_ADDRESS_KIND) :: at(0:15), where
  integer(MPI_COUNT_KIND) :: value
  type(MPI_Win) :: win
  type(MPI_Request) :: requests(7)
  type(MPI_Datatype) :: pair, absolute

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  next = mod(rank + 1, ranks)
  previous = mod(rank + ranks - 1, ranks)
  at = [(i, i=0, 15)]
  cells = [(100 + i, i=0, 15)]
  sent = [1, 2] + 10 * rank
  five = 5
  call MPI_Type_contiguous(2, MPI_INTEGER, pair)
  call MPI_Type_commit(pair)
  call MPI_Get_address(sent, where)
  call MPI_Type_create_hindexed(1, [2], [where], MPI_INTEGER, absolute)
  call MPI_Type_commit(absolute)
  call MPI_Win_create(cells, 64_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
  call MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 2 + rank)
  call MPIX_Win_get_num_notify(win, next, count)
  call check(count == 2 + next, 'the count')

  call MPI_Win_lock_all(0, win)
  call MPIX_Win_get_notify_request(win, 1, 4_MPI_COUNT_KIND, requests(1))
  call MPIX_Put_notify(sent, 2, MPI_INTEGER, next, at(0), 1, pair, 0, win)
  call MPIX_Rput_notify(MPI_BOTTOM, 1, absolute, next, at(2), 2, MPI_INTEGER, 1, win, requests(2))
  call MPIX_Accumulate_notify(sent, 1, pair, next, at(4), 2, MPI_INTEGER, MPI_SUM, 0, win)
  call MPIX_Raccumulate_notify(five, 1, MPI_INTEGER, next, at(6), 1, MPI_INTEGER, MPI_PROD, 1, win, requests(3))
  call MPIX_Get_notify(got(:, 1), 2, MPI_INTEGER, next, at(8), 1, pair, 0, win)
  call MPIX_Rget_notify(got(1, 2), 1, pair, next, at(8), 2, MPI_INTEGER, 1, win, requests(4))
  call MPIX_Get_accumulate_notify(sent, 2, MPI_INTEGER, got(:, 3), 1, pair, next, at(10), 1, pair, MPI_REPLACE, 0, win)
  call MPIX_Rget_accumulate_notify(sent, 1, pair, got(:, 4), 2, MPI_INTEGER, next, at(12), 1, pair, MPI_SUM, 1, win, &
                                   requests(5))
  call MPIX_Rfetch_and_op(five, old(1), MPI_INTEGER, next, at(14), MPI_SUM, win, requests(6))
  count = 115
  call MPIX_Rcompare_and_swap(five, count, old(2), MPI_INTEGER, next, at(15), win, requests(7))
  call MPI_Waitall(7, requests, MPI_STATUSES_IGNORE)
  call check(all(old == [114, 115]) .and. all(got(:, 2) == [108, 109]) .and. all(got(:, 4) == [112, 113]), 'requests')
  value = 0
  do while (value < 4)
    call MPIX_Win_get_notify_value(win, 0, value)
  end do
  i = 10 * previous
  call check(all(cells(:13) == [1 + i, 2 + i, 1 + i, 2 + i, 105 + i, 107 + i, 530, 107, 108, 109, 1 + i, 2 + i, &
                                113 + i, 115 + i]), 'the data')
  call MPIX_Win_reset_notify_value(win, 1, value)
  call check(value == 4, 'the value before a reset')
  call MPIX_Win_get_notify_value(win, 1, value)
  call check(value == 0, 'the value after a reset')

  call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
  call MPIX_Put_notify(got(1, :), 4, MPI_INTEGER, next, at(0), 4, MPI_INTEGER, 0, win, code)
  call check(code == MPI_ERR_BUFFER, 'a section with gaps')
  call MPIX_Put_notify(sent, 2, MPI_INTEGER, next, at(0), 1, pair, 2 + next, win, code)
  call check(code == MPIX_ERR_RMA_NOTIFICATION, 'a bad index')
  call MPI_Win_unlock_all(win)
  call check(all(got(:, 1) == [108, 109]) .and. all(got(:, 3) == [110, 111]), 'the results')
  call MPI_Win_free(win)
  call check(all(cells(14:) == [119, 5]), 'the single elements')
  if (rank == 0) print '(a)', 'ok'
  call MPI_Finalize()

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    print *, 'FAILED: ', what
    call MPI_Abort(MPI_COMM_WORLD, 1)
  end subroutine
end program
